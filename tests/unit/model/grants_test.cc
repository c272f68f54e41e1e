#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "unit/model/simulated_gpu.h"

namespace gputally {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Kind = SlurmOrder::Kind;

// Four boards, A to D in NVML's order, whose device files are 1, 0, 2 and 3.
struct GpuNames : testing::Test {
  GpuNames() { List("ABCD"); }

  void List(std::string_view boards, std::string_view in_mig_mode = "") {
    node.Apply(DriverReport{.status = DriverStatus::kStarting});
    node.Apply(DriverReport{.status = DriverStatus::kOk, .gpus = static_cast<int>(boards.size())});
    node.Advance(node.now() + std::chrono::seconds(1));
    int index = 0;
    for (const char board : boards) {
      const std::string name(1, board);
      GpuReport report{.identity = {.index = index++,
                                    .uuid = "GPU-" + name,
                                    .pci_bus_id = "00000000:1" + name + ":00.0",
                                    .minor = std::string(1, "1023"[board - 'A'])}};
      if (in_mig_mode.find(board) != std::string_view::npos) {
        report.instances = {{1, {"MIG-1"}}, {5, {"MIG-5"}}};
      }
      node.Apply(report, At(node.now()));
    }
    node.ChangeDevices([&](Devices& devices) { devices.SetPciBus(std::nullopt, node.now()); });
    node.Review(At(node.now()));
  }

  // Where a job that is given these names ends up.
  std::vector<std::string> Give(const std::vector<std::string>& names,
                                const std::string& job = "7") {
    std::vector<Allocation> given;
    given.reserve(names.size());
    for (const std::string& name : names) {
      given.push_back(
          {.gpu = name, .owner = {.slurm_job = job}, .source = AllocationSource::kJobMap});
    }
    doubt = node.SetAllocations(AllocationSource::kJobMap, given, node.now());
    std::vector<std::string> found;
    for (const Gpu& gpu : node.devices().gpus()) {
      for (const Allocation& each : node.accounting().AllocationsOn(gpu)) {
        found.push_back(each.gpu.substr(4));
        if (each.instance != kWholeGpu) found.back() += std::to_string(each.instance);
      }
    }
    return found;
  }

  void SetOrder(SlurmOrder order) { node.accounting().grants().SetSlurmOrder(std::move(order)); }

  Node node = NodeWithOwners({.max_series = 100});
  std::string doubt;
};

TEST_F(GpuNames, AreUuidsIndexesOrDeviceFiles) {
  List("ABCD", "D");
  EXPECT_THAT(Give({"GPU-C", "0", "nvidia0", "MIG-5", "nvidia3.1"}),
              testing::UnorderedElementsAre("A", "B", "C", "D1", "D5"));
  EXPECT_EQ(doubt, "");
  for (const char* name :
       {"README", "-1", "4", "1.", "1.-1", "1.2.3", "3.tmp", "99999999999", "GPU-E"}) {
    EXPECT_THAT(Give({name}), IsEmpty()) << name;
    EXPECT_THAT(doubt, HasSubstr("fits no GPU")) << name;
  }
}

TEST_F(GpuNames, AJobStaysWithItsGpuWhenIndexesShiftAndANewOneGoesByTheNewIndex) {
  EXPECT_THAT(Give({"1"}), ElementsAre("B"));
  List("BCD");
  EXPECT_THAT(Give({"1"}), ElementsAre("B"));
  EXPECT_THAT(Give({"1"}, "8"), ElementsAre("C"));
  // Slurm's list is from before.
  SetOrder({Kind::kNvml});
  EXPECT_THAT(Give({"slurm-1"}), ElementsAre("B"));
}

TEST_F(GpuNames, WithNoWordOfSlurmsOrderOnlyWhatBothOrdersGiveIsBilled) {
  EXPECT_THAT(Give({"slurm-0", "slurm-1", "slurm-3"}), ElementsAre("A", "B", "D"));
  EXPECT_EQ(doubt, "");
  EXPECT_THAT(Give({"slurm-0", "slurm-2"}, "8"), ElementsAre("C"));
  EXPECT_THAT(doubt, HasSubstr("owners.slurm_gpus"));
}

TEST_F(GpuNames, SlurmsPositionsFollowGresConfOrTheSetting) {
  SetOrder({Kind::kFiles, {"nvidia0", "nvidia1", "nvidia3"}});
  EXPECT_THAT(Give({"slurm-0", "slurm-2"}, "1"), ElementsAre("B", "D"));
  EXPECT_THAT(Give({"0"}, "3"), IsEmpty());
  EXPECT_THAT(doubt, HasSubstr("Slurm and NVML mean different GPUs"));

  SetOrder({.kind = Kind::kUnclear, .doubt = "gres.conf includes another file"});
  EXPECT_THAT(Give({"0"}, "6"), IsEmpty());
  EXPECT_THAT(doubt, HasSubstr("includes another file"));

  SetOrder({Kind::kSetting, {"GPU-D", "nvidia2"}});
  EXPECT_THAT(Give({"0", "slurm-1"}, "4"), ElementsAre("C", "D"));

  List("ABCD", "B");
  SetOrder({Kind::kNvml});
  EXPECT_THAT(Give({"slurm-0", "slurm-2", "slurm-3"}, "5"), ElementsAre("A", "B5", "C"));
}

}  // namespace
}  // namespace gputally
