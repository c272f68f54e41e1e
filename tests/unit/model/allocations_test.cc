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
      GpuReport report{
          .identity = {.index = index++,
                       .uuid = "GPU-" + name,
                       .name = board == display ? "NVIDIA T400" : "NVIDIA A100-SXM4-40GB",
                       .pci_bus_id = "00000000:1" + name + ":00.0",
                       .minor = std::string(1, "1023"[board - 'A'])}};
      if (in_mig_mode.find(board) != std::string_view::npos) {
        report.instances = {{1, {"MIG-1", "3g.20gb"}}, {5, {"MIG-5", "1g.5gb"}}};
      }
      node.Apply(report, At(node.now()));
    }
    node.ChangeDevices([&](Devices& devices) { devices.SetPciBus(std::nullopt, node.now()); });
    node.Review(At(node.now()));
  }

  // Where a job that is given these names ends up.
  std::vector<std::string> Give(const std::vector<std::string>& names, const std::string& job = "7",
                                const std::string& type = "") {
    std::vector<Allocation> given;
    given.reserve(names.size());
    for (const std::string& name : names) {
      given.push_back({.gpu = name,
                       .owner = {.slurm_job = job},
                       .source = AllocationSource::kJobMap,
                       .gpu_type = type});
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

  void SetOrder(SlurmOrder order) { allocations().SetSlurmOrder(std::move(order)); }

  // Slurm's list, as far as it can be told.
  std::string ListFor(SlurmOrder order) {
    SetOrder(std::move(order));
    std::string list;
    for (int position = 0;; ++position) {
      Give({});
      const std::vector<std::string> found = Give({"slurm-" + std::to_string(position)});
      if (found.empty()) return list;
      list += (list.empty() ? "" : " ") + found.front();
    }
  }

  // A report of that board with one process of job 7 on it.
  void SeeJobOn(char board, double busy, int reports = 1) {
    const Usage usage{{ProcessOf(100, {.user = "ada", .slurm_job = "7"})},
                      {{node.now(), node.now() + std::chrono::seconds(1), true, {0}, {0}, busy}}};
    while (reports-- > 0) allocations().SeeProcesses(std::string("GPU-") + board, usage);
  }

  Allocations& allocations() { return node.accounting().allocations(); }

  char display = ' ';  // This board is of another model.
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
  EXPECT_THAT(Give({"slurm-0", "slurm-1", "slurm-4"}, "5"), ElementsAre("A", "B5", "C"));
}

TEST_F(GpuNames, MigInstancesStandWhereSlurmsReleaseAndAutoDetectPutThem) {
  List("ABCD", "AB");
  EXPECT_EQ(ListFor({Kind::kNvml}), "C D B1 B5 A1 A5");
  EXPECT_EQ(ListFor({.kind = Kind::kNvml, .interleaves_mig = true}), "B1 A1 B5 A5 C D");
  EXPECT_EQ(ListFor({Kind::kNvidia}), "B A C D");
  EXPECT_EQ(ListFor({.kind = Kind::kNvml, .declared = {{"1g.5gb", 2}, {"a100-sxm4", 2}}}),
            "C D B5 A5");
  // As with several compute instances in one GPU instance.
  EXPECT_EQ(ListFor({.kind = Kind::kNvml, .declared = {{"", 7}}}), "C D");
  EXPECT_THAT(doubt, HasSubstr("more GPUs than the driver shows"));
}

TEST_F(GpuNames, AGpuThatGresLeavesOutHasNoPosition) {
  display = 'A';
  List("ABCD");
  EXPECT_EQ(ListFor({.kind = Kind::kNvml, .declared = {{"a100", 3}}}), "B C D");
  EXPECT_EQ(ListFor({.kind = Kind::kNvml, .declared = {{"", 1}}}), "B");
  EXPECT_EQ(ListFor({.kind = Kind::kNvml, .declared = {{"a100", 3}, {"t400", 1}}}), "A B C D");
  EXPECT_EQ(ListFor({Kind::kNvml, {"nvidia0", "nvidia1"}}), "A B");
  // Slurm keeps a line whose type fits no GPU, but sorts it by its file.
  EXPECT_EQ(ListFor({.kind = Kind::kNvml, .names = {"nvidia0", "nvidia1"}, .types = {"x", "x"}}),
            "B A");
  EXPECT_EQ(ListFor({.kind = Kind::kNvml, .declared = {{"h100", 3}}}), "");
  EXPECT_THAT(doubt, HasSubstr("do not fit"));
}

TEST_F(GpuNames, APositionIsCheckedAgainstItsType) {
  display = 'B';
  List("ABCD");
  SetOrder({Kind::kNvml});
  EXPECT_THAT(Give({"slurm-0", "slurm-1"}, "1", "a100"), ElementsAre("A"));
  EXPECT_THAT(doubt, HasSubstr("calls it a100, but the GPU in that position is nvidia_t400"));
  EXPECT_THAT(Give({"slurm-2"}, "2", "a100"), IsEmpty());
  EXPECT_THAT(doubt, HasSubstr("may leave out its nvidia_t400"));

  SetOrder({.kind = Kind::kFiles, .names = {"nvidia0", "nvidia1"}, .types = {"big", "small"}});
  EXPECT_THAT(Give({"slurm-0", "slurm-1"}, "3", "small"), ElementsAre("A"));
  EXPECT_THAT(doubt, HasSubstr("order of GPU types"));
}

TEST_F(GpuNames, APositionIsInDoubtWhileItsJobWorksOnAnotherGpuInstead) {
  SetOrder({Kind::kNvml});
  const std::vector<std::string> given = {"slurm-0", "slurm-1"};
  Give(given);
  SeeJobOn('B', 1);
  SeeJobOn('C', 1, Allocations::kStrayWorkReports - 1);
  EXPECT_THAT(Give(given), ElementsAre("A", "B"));
  SeeJobOn('C', 1);
  EXPECT_THAT(Give(given), ElementsAre("B"));
  EXPECT_THAT(doubt, HasSubstr("should be GPU-A, but job 7 is on GPU-C instead"));
  EXPECT_EQ(allocations().Unplaced(), 1);
  const Time doubted = allocations().Take("GPU-A", Time::max()).at(0).end;

  SeeJobOn('A', 0);
  EXPECT_THAT(Give(given), ElementsAre("A", "B"));
  EXPECT_EQ(doubt, "");
  EXPECT_EQ(allocations().On("GPU-A").at(0).start, doubted);
}

TEST_F(GpuNames, AJobThatAlsoOpensAnotherGpuRaisesNoDoubt) {
  SetOrder({Kind::kNvml});
  Give({"slurm-0", "slurm-1"});
  SeeJobOn('C', 0, 10);
  SeeJobOn('A', 1);
  SeeJobOn('C', 0, 1000);
  SeeJobOn('B', 0);
  SeeJobOn('C', 1, 1000);
  EXPECT_THAT(Give({"slurm-0", "slurm-1"}), ElementsAre("A", "B"));

  Give({"slurm-3"});
  SeeJobOn('C', 0, Allocations::kStrayIdleReports);
  EXPECT_THAT(Give({"slurm-3"}), IsEmpty());
}

TEST_F(GpuNames, WhatCannotBePlacedIsCountedUnlessAnotherSourcePlacesTheJob) {
  Give({"GPU-A"});
  EXPECT_EQ(allocations().Unplaced(), 0);
  SetOrder({.kind = Kind::kUnclear, .doubt = "no order"});
  std::vector<Allocation> jobs;
  for (const auto& [job, gpu] :
       {std::pair("7", "slurm-0"), {"8", "slurm-1"}, {"8", "slurm-2"}, {"9", "slurm-2"}}) {
    jobs.push_back({.gpu = gpu, .owner = {.slurm_job = job}, .source = AllocationSource::kSlurm});
  }
  node.SetAllocations(AllocationSource::kSlurm, jobs, node.now());
  EXPECT_EQ(allocations().Unplaced(), 2);
  allocations().SetUntold({"7", "10"});
  EXPECT_EQ(allocations().Unplaced(), 3);
}

}  // namespace
}  // namespace gputally
