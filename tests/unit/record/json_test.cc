#include <gmock/gmock.h>

#include "record/receipt.h"
#include "record/report.h"
#include "record/status.h"

namespace gputally {
namespace {

// What a command prints of the daemon's answer must be what the daemon sent.
template <typename T>
std::string Reencoded(const std::string& text) {
  return JsonText(EncodeJson(ParseJson<T>(text)));
}

TEST(RecordJson, AReportSurvivesTheSocket) {
  const Report report{.keys = {"user", "mig_profile"},
                      .rows = {{{"ada", ""}, {10, 2.5, 100}, 1}, {{"ada", "1g.10gb"}, {5}, 2}},
                      .unobserved_seconds = 60,
                      .dropped_seconds = 0.5,
                      .current = false};
  const std::string text = ReportJson(report);
  EXPECT_EQ(text, R"({"keys":["user","mig_profile"],"unobserved_seconds":60,"dropped_seconds":0.5,)"
                  R"("current":false,"missing_seconds":0,"gaps":[],)"
                  R"("rows":[{"user":"ada","mig_profile":"","held_seconds":10.0,)"
                  R"("busy_seconds":2.5,"energy_joules":100.0,"idle_seconds":7.5,"jobs":1},)"
                  R"({"user":"ada","mig_profile":"1g.10gb","held_seconds":5.0,"busy_seconds":null,)"
                  R"("energy_joules":null,"idle_seconds":null,"jobs":2}]})");
  EXPECT_EQ(ReportJson(ParseReport(text)), text);
  EXPECT_EQ(ReportTable(ParseReport(text)), ReportTable(report));
  const char* released =
      R"({"keys":[],"unobserved_seconds":1,"dropped_seconds":0,"current":true,"rows":[]})";
  EXPECT_EQ(ParseReport(released).unobserved_seconds, 1);
}

TEST(RecordJson, AReceiptSurvivesTheSocket) {
  const WallTime start = FromUnixSeconds(1'800'000'000.123456);
  const DeviceUse use{.amounts = {90, 10, 7000},
                      .present = 90,
                      .observed = 91,
                      .profiled = 70,
                      .sm_active = 1.0 / 3,
                      .had_process = true,
                      .total_memory = 8e10};
  const Receipt receipt{.job = {.owner = {.user = "ada"}, .start = start, .end = start},
                        .gpus = {ReceiptGpu({0, "GPU-0", "H100"}, use),
                                 ReceiptGpu({1, "GPU-1", "H100", 0, "1g.10gb"}, use)},
                        .events = {{.time = start, .kind = "xid", .gpu = 0, .code = 48}}};
  const auto answer =
      ParseJson<ReceiptAnswer>(JsonText(EncodeJson(ReceiptAnswer{.receipt = receipt})));
  ASSERT_TRUE(answer.receipt);
  EXPECT_EQ(answer.receipt->events, receipt.events);
  EXPECT_EQ(ReceiptJson(*answer.receipt), ReceiptJson(receipt));
  EXPECT_EQ(ReceiptText(*answer.receipt), ReceiptText(receipt));

  const std::string none = R"({"current":false,"lag_seconds":1.5,"receipt":null})";
  EXPECT_EQ(Reencoded<ReceiptAnswer>(none), none);
}

TEST(RecordJson, AStatusSurvivesTheSocket) {
  const Owner ada{.user = "ada", .slurm_job = "501"};
  Status status{.driver = {"ok", "", "580.1"},
                .pci_gpus = 1,
                .queue = {{ada, "default", 2, 1024, true, 1.5, {0}}},
                .pools = {{"default", {{"GPU-0", 0, true, 2.5, 0.5, 3}}}},
                .gpus = {{.troubles = {{"xid 48", "Bad.", "Reset it.", WallTime(), {ada}}},
                          .faults = {{"xid", "", 48}},
                          .memory_used_bytes = 4096,
                          .owners = {{ada, 0, 1}, {ada}},
                          .leases = {{ada, 1, true, 2}}}}};
  const std::string text = JsonText(EncodeJson(status));
  EXPECT_EQ(Reencoded<Status>(text), text);
  EXPECT_THAT(text, testing::HasSubstr(R"("slurm_job":"501","mig_instance":0,"processes":1,)"));
  EXPECT_FALSE(ParseJson<Status>(text).processes);

  status.processes = {{.pid = 7, .start_ticks = 9}};
  EXPECT_EQ(ParseJson<Status>(JsonText(EncodeJson(status))).processes->at(0).start_ticks, 9);
}

TEST(RecordJson, AMissingKeyIsNamed) {
  EXPECT_THAT([] { ParseJson<ReceiptAnswer>(R"({"current":true})"); },
              testing::ThrowsMessage<std::exception>(testing::HasSubstr("lag_seconds")));
}

}  // namespace
}  // namespace gputally
