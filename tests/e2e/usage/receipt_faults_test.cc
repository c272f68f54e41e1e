// What a receipt says of the trouble that struck its job.

#include "e2e/usage/support.h"

namespace gputally::usage_test {
namespace {

using testing::Eq;
using testing::HasSubstr;

class StruckJob : public testing::Test {
 protected:
  StruckJob() {
    node.AddProcess({.pid = 100, .cgroup = InJob(501)});
    gpu.AddProcess({.pid = 100});
  }

  static bool BillsTheJob(const Daemon& daemon) {
    return daemon.Eventually("gputally_owner_held_seconds_total", {{"slurm_job", "501"}},
                             testing::Gt(0.1));
  }

  testing::AssertionResult Says(std::vector<std::string> args, const std::string& pattern) const {
    std::string out;
    const auto matches = [&] {
      out = RunCommand(ClientOn(node, args)).out;
      return testing::Value(out, testing::ContainsRegex(pattern));
    };
    return testing::AssertionResult(Eventually(matches)) << out;
  }

  FakeNode node{{.gpus = 2}};
  FakeGpu& gpu = node.gpu(1);
};

TEST_F(StruckJob, ThrottlingWithNoTimerIsToldWithItsCause) {
  gpu.FailField(nvml::kFieldSwPowerCapTime, nvml::kNotSupported);
  gpu.Set(&Readings::clock_event_reasons, nvml::kReasonSwPowerCap);
  const Daemon daemon(node);
  EXPECT_TRUE(Says({"job", "501"}, "GPU 1 was slowed by its power cap for"));
}

TEST_F(StruckJob, AnEccErrorThatKilledItIsTiedToIt) {
  const Daemon daemon(node);
  ASSERT_TRUE(BillsTheJob(daemon));
  gpu.Update([](Readings& readings) {
    readings.ecc_errors[nvml::kEccUncorrected][nvml::kEccVolatile] = 1;
  });
  node.EndProcess(100);
  EXPECT_TRUE(Says({"events"}, "ecc_uncorrected[^\n]*on it: [^\n]*slurm_job=501"));
  EXPECT_TRUE(Says({"job", "501"}, "GPU 1 became unfit at [^\n]*ecc_uncorrected"));
}

TEST_F(StruckJob, AnXidThatKilledItDuringARestartIsTiedToIt) {
  {
    const Daemon daemon(node);
    ASSERT_TRUE(BillsTheJob(daemon));
  }
  node.LogXid(gpu, 48);
  node.EndProcess(100);
  const Daemon daemon(node);
  EXPECT_TRUE(Says({"events"}, "Xid 48[^\n]*on it: [^\n]*slurm_job=501"));
  EXPECT_TRUE(Says({"job", "501"}, "GPU 1 had Xid 48"));
}

TEST_F(StruckJob, ALostGpuEndsIt) {
  const Daemon daemon(node, {.settings = {{"collect.timeout", "1s"}}});
  ASSERT_TRUE(BillsTheJob(daemon));
  gpu.Fail(nvml::kGpuIsLost);
  ASSERT_TRUE(daemon.Eventually("gputally_gpu_up", gpu, Eq(0)));
  node.EndProcess(100);
  EXPECT_TRUE(Says({"job", "501"}, "The job was ended by a fault: GPU 1 stopped answering"));
  EXPECT_THAT(RunCommand(ClientOn(node, {"job", "501"})).out,
              testing::Not(HasSubstr("still running")));
}

}  // namespace
}  // namespace gputally::usage_test
