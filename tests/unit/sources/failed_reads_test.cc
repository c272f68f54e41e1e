// A reading that is absent because its call failed is told from one that the GPU does not have.

#include <gmock/gmock.h>

#include "sources/nvml/fabric.h"
#include "sources/nvml/nvlink.h"
#include "sources/nvml/scalars.h"

namespace gputally {
namespace {

// A driver whose calls for health all give this answer, and leave their values at 0.
nvml::Return answer = nvml::kSuccess;

template <typename... Args>
nvml::Return Answer(Args...) {
  return answer;
}

constexpr Reading kOfHealth[] = {
    Reading::kRemapFailed,       Reading::kEccUncorrected,        Reading::kRecoveryAction,
    Reading::kRetirementPending, Reading::kSramThresholdExceeded, Reading::kThrottledHwThermal,
    Reading::kMigEnabled,        Reading::kFabricState,           Reading::kNvLinkUp};

struct FailedReads : testing::Test {
  FailedReads() {
    library.DeviceGetRemappedRows.address = Answer;
    library.DeviceGetTotalEccErrors.address = Answer;
    library.DeviceGetFieldValues.address = Answer;
    library.DeviceGetSramEccErrorStatus.address = Answer;
    library.DeviceGetCurrentClocksEventReasons.address = Answer;
    library.DeviceGetMigMode.address = Answer;
    library.DeviceGetGpuFabricInfoV.address = Answer;
    library.DeviceGetNvLinkState.address = Answer;
    for (const nvml::Group group : options.groups.Keys()) options.groups[group] = true;
  }

  // The readings that are marked as failed when the calls give that answer.
  std::vector<Reading> FailedWith(nvml::Return given, bool slow_due = true) {
    answer = given;
    GpuReport report = scalars.Read(board, slow_due);
    fabric.Read(board, slow_due, report);
    links.Read(board, slow_due, report);
    std::vector<Reading> failed;
    for (const Reading reading : Readings::Keys()) {
      if (!report.failed[reading]) continue;
      EXPECT_EQ(report.readings[reading], std::nullopt);
      failed.push_back(reading);
    }
    return failed;
  }

  nvml::Library library{""};  // This program, which has none of the functions.
  nvml::Sink sink = [](const DriverMessage&) {};
  nvml::Options options;
  nvml::Board board{library, 0, sink};
  nvml::CounterReader counters{board};
  nvml::ScalarReader scalars{options, "580.178.04", counters};
  nvml::FabricReader fabric;
  nvml::NvLinkReader links{counters};
};

TEST_F(FailedReads, AreMarkedInEveryReportUntilTheCallAnswers) {
  for (const nvml::Return error : {nvml::kTimeout, nvml::kUnknown}) {
    EXPECT_THAT(FailedWith(nvml::kSuccess), testing::IsEmpty());
    EXPECT_THAT(FailedWith(error), testing::IsSupersetOf(kOfHealth));
    EXPECT_THAT(FailedWith(error, /*slow_due=*/false), testing::IsSupersetOf(kOfHealth));
  }
}

TEST_F(FailedReads, WhatTheGpuDoesNotHaveHasNotFailed) {
  EXPECT_THAT(FailedWith(nvml::kNotSupported), testing::IsEmpty());
}

TEST_F(FailedReads, AnImpossibleValueHasFailed) {
  library.DeviceGetRemappedRows.address = [](nvml::Device, unsigned*, unsigned*, unsigned*,
                                             unsigned* failed) {
    *failed = 7;
    return nvml::kSuccess;
  };
  EXPECT_THAT(FailedWith(nvml::kSuccess), testing::ElementsAre(Reading::kRemapFailed));
}

}  // namespace
}  // namespace gputally
