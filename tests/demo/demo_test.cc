#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>

#include "support/http_client.h"
#include "support/prometheus.h"

namespace gputally {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string WordAfter(const std::string& text, std::string_view marker) {
  const size_t start = text.find(marker) + marker.size();
  return text.substr(start, text.find_first_of(" \n", start) - start);
}

TEST(Demo, ShowsSimulatedJobsAndAFiringAlertAndCleansUpOnCtrlC) {
  REQUIRE_PROMETHEUS();
  Process demo({.args = {GPUTALLY_DEMO}});
  ASSERT_TRUE(Eventually(
      [&] { return !demo.Running() || demo.out().find("Ctrl-C") != std::string::npos; }));
  ASSERT_TRUE(demo.Running()) << demo.err();
  const int exporter = std::stoi(WordAfter(demo.out(), "gputally    http://127.0.0.1:"));
  const int prometheus = std::stoi(WordAfter(demo.out(), "Prometheus  http://127.0.0.1:"));
  const std::filesystem::path socket = WordAfter(demo.out(), "GPUTALLY_CONTROL_SOCKET=");

  for (const char* query : {
           R"(count(gputally_gpu_info{name="Simulated H100"}) == 12)",
           R"(count(gputally_cuda_info{name="Simulated H100"}) == 12)",
           R"(gputally_owner_busy_seconds_total{user="demo-1",slurm_job!=""} > 0)",
           R"(gputally_owner_busy_seconds_total{user="demo-3",namespace="demo"} > 0)",
           R"(count(gpu:gputally_busy:ratio_rate5m{gpu="0"} > 0.8) == 2)",
           R"(ALERTS{alertname="GputallyGpuHeldButIdle",gpu="6",user="demo-5"})",
           R"(ALERTS{alertname="GputallyHardwareXid",gpu="7",alertstate="firing"})",
           R"(count(gputally_owner_held_seconds_total{gpu="2"}) > 1)",
       }) {
    EXPECT_TRUE(Eventually([&] {
      const HttpReply reply = HttpGet(prometheus, "/api/v1/query?query=" + UrlEncode(query));
      return reply.body.find(R"("value":)") != std::string::npos;
    })) << query;
  }
  EXPECT_THAT(HttpGet(exporter, "/metrics").body, Not(HasSubstr("HBM3")));
  for (const char* text :
       {"Free: GPU 5", ">Stalled<", "GPU 7: xid 119", "5 owners", "1 job waiting", "Xid 31",
        "<rect class=\"c4\"", "encoders", "<details"}) {
    EXPECT_TRUE(Eventually([&] {
      return HttpGet(exporter, "/").body.find(text) != std::string::npos;
    })) << text;
  }
  EXPECT_TRUE(std::filesystem::exists(socket));
  const std::string binary =
      WordAfter(demo.out().substr(demo.out().find("GPUTALLY_CLUSTER")), "\n  ");
  const Outcome receipt = RunCommand(
      {.args = {binary, "job", "90000", "--cluster", "--config.file=/dev/null"},
       .env = {fmt::format("GPUTALLY_CLUSTER_PROMETHEUS=http://127.0.0.1:{}", prometheus)}});
  EXPECT_THAT(receipt.out, testing::AllOf(HasSubstr("2 nodes, 4 GPUs"), HasSubstr("waited for it")))
      << receipt;

  demo.Signal(SIGINT);
  EXPECT_EQ(demo.Wait(), 0) << demo.err();
  EXPECT_FALSE(std::filesystem::exists(socket.parent_path()));
  EXPECT_FALSE(ConnectToLoopback(exporter));
  EXPECT_FALSE(ConnectToLoopback(prometheus));
}

}  // namespace
}  // namespace gputally
