#include "supervisor/wire.h"

#include <gmock/gmock.h>

#include <chrono>
#include <string>

namespace gputally {
namespace {

using namespace std::chrono_literals;

template <typename Message>
Message RoundTrip(const Message& message) {
  const std::string line = wire::Encode(DriverMessage(message));
  EXPECT_EQ(line.find('\n'), line.size() - 1);
  const DriverMessage back = wire::DecodeMessage(line);
  EXPECT_EQ(wire::Encode(back), line);
  return std::get<Message>(back);
}

const GpuProcess kProcess{
    .pid = 7,
    .instance = 1,
    .memory = 1e10,
    .identity = {{"ada\n", "501", "nlp", "chat-0", "main", "a.service"}, {{7, 99}, {1, 2}}, true},
    .running = false,
    .activity = 0.1};

TEST(Wire, AGpuReportComesBackTheSame) {
  GpuReport report{.identity = {3, "GPU-3", "H100", "0000:3b:00.0", "3", "serial", "vbios"},
                   .condition = GpuCondition::kAsleep,
                   .energy = EnergyReading{5e9, 0.1, Time(5s), true},
                   .usage = {{kProcess}, {{Time(1ns), Time(2h), false, {0}, {0, 1}, 0.3, 7.5}}},
                   .sample_cursor = 123us};
  for (const Reading reading : Readings::Keys())
    report.readings[reading] = static_cast<int>(reading) / 3.0;
  report.readings[Reading::kPower].reset();
  report.failed[Reading::kPower] = true;
  report.xid_failure = "";
  report.links[17] = report.readings;
  report.instances = {{{1, {"MIG-1", "1g.10gb", report.readings}}}};

  const GpuReport back = RoundTrip(report);
  for (const Reading reading : Readings::Keys()) {
    EXPECT_EQ(back.readings[reading], report.readings[reading]);
    EXPECT_EQ(back.links.at(17)[reading], report.readings[reading]);
    EXPECT_EQ(back.instances->at(1).readings[reading], report.readings[reading]);
  }
  EXPECT_TRUE(back.failed[Reading::kPower] && !back.failed[Reading::kFanSpeed]);
  EXPECT_EQ(back.xid_failure, "");
  EXPECT_EQ(back.gpm_failure, std::nullopt);
  EXPECT_EQ(back.identity.vbios, "vbios");
  EXPECT_EQ(back.condition, GpuCondition::kAsleep);
  EXPECT_EQ(back.energy->read_at, Time(5s));
  EXPECT_EQ(back.usage.processes.at(0).identity.owner, kProcess.identity.owner);
  EXPECT_EQ(back.usage.processes.at(0).identity.lineage, kProcess.identity.lineage);
  EXPECT_EQ(back.usage.slices.at(0).start, Time(1ns));
  EXPECT_THAT(back.usage.slices.at(0).candidates, testing::ElementsAre(0, 1));
  EXPECT_EQ(back.sample_cursor, 123us);
  EXPECT_FALSE(RoundTrip(GpuReport()).instances);
}

TEST(Wire, TheOtherMessagesAndTheOptionsComeBackTheSame) {
  EXPECT_EQ(RoundTrip(DriverReport{DriverStatus::kHung, "why", "580", "13.0", 8}).gpus, 8);
  EXPECT_EQ(RoundTrip(GpuIdentity{2, "GPU-2"}).uuid, "GPU-2");
  EXPECT_EQ(RoundTrip(XidReport{"GPU-2", 79}).xid, 79);
  EXPECT_EQ(RoundTrip(SkippedGpu{1, "0000:3b:00.0"}).index, 1);
  EXPECT_EQ(RoundTrip(Notice{"topic", "bad \xff"}).text, "bad \uFFFD");

  nvml::Options options{.interval = 5s,
                        .owners = {{"/proc", "pods", "containers"}},
                        .skip_gpus = {"1"},
                        .quarantine = {{2, Time(1h)}},
                        .handovers = {{"GPU-0", Time(1s), {{kProcess}}, 9us}}};
  options.groups[nvml::Group::kMig] = true;
  const nvml::Options back = wire::DecodeOptions(wire::Encode(options));
  EXPECT_EQ(wire::Encode(back), wire::Encode(options));
  EXPECT_EQ(back.quarantine, options.quarantine);
  EXPECT_TRUE(back.groups[nvml::Group::kMig] && !back.groups[nvml::Group::kEcc]);
}

TEST(Wire, ASignalHandlersCrashReportIsLikeAnyOther) {
  wire::CrashBuffer buffer;
  EXPECT_EQ(wire::EncodeCrash(-1, "nvmlInit_v2", buffer),
            wire::Encode(CrashReport{-1, "nvmlInit_v2"}));
}

TEST(Wire, ABrokenLineThrows) {
  for (const char* line : {"", "[", "[99,[]]", "[0,[0]]", "[3,[1,2]]"}) {
    EXPECT_THROW(wire::DecodeMessage(line), std::exception) << line;
  }
}

}  // namespace
}  // namespace gputally
