#include "sources/allocations/slurm_cgroups.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "base/uptime.h"
#include "support/temp_dir.h"

namespace gputally::slurm {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;

struct SlurmCgroups : testing::Test {
  void Write(const std::string& path, std::string_view text = "") const {
    root.Write("fs/cgroup/" + path, text);
  }

  TempDir root;
  JobCgroupFinder finder{root.path(), root / "proc"};
};

TEST_F(SlurmCgroups, OfVersion2AreFoundInAnySliceAndNotWhereAUserCanMakeThem) {
  EXPECT_THAT(finder.List(), IsEmpty());
  for (const std::string path :
       {"system.slice/slurmstepd.scope/job_7/step_0", "system.slice/slurmstepd.scope/system",
        "system.slice/n1_slurmstepd.scope/s5K1KKYAYG5D00", "hpc.slice/slurmstepd.scope/job_8",
        "hpc.slice/slurmstepd.scope/job_8/step_0/user/slurmstepd.scope/job_10",
        "user.slice/user@1000.service/slurmstepd.scope/job_9"}) {
    Write(path + "/cgroup.procs");
  }
  for (int call = 0; call < 2 * JobCgroupFinder::kCallsPerSearch; ++call) {
    ASSERT_THAT(finder.List(), ElementsAre(Key("7"), Key("8"), Key("s5K1KKYAYG5D00")));
  }
}

TEST_F(SlurmCgroups, OfASlurmdInAPodAreFoundByTheNextSearchAndThenAtOnce) {
  finder.List();
  const std::string scope = "kubepods.slice/pod.slice/cri.scope/system.slice/slurmstepd.scope/";
  Write(scope + "job_7/cgroup.procs");
  for (int call = 1; call < JobCgroupFinder::kCallsPerSearch; ++call) finder.List();
  EXPECT_THAT(finder.List(), ElementsAre(Key("7")));
  Write(scope + "job_8/cgroup.procs");
  EXPECT_THAT(finder.List(), ElementsAre(Key("7"), Key("8")));
}

TEST_F(SlurmCgroups, OfVersion1AreThoseOfTheFirstControllerThatHasSlurm) {
  Write("freezer/slurm/uid_1001/job_8/tasks");
  Write("freezer/docker/abc/slurm_n1/uid_1001/job_9/tasks");
  Write("memory/slurm/uid_1001/job_3/tasks");
  EXPECT_THAT(finder.List(), ElementsAre(Key("8"), Key("9")));
  EXPECT_THAT(finder.List(), ElementsAre(Key("8"), Key("9")));
}

TEST_F(SlurmCgroups, OfVersion2TellAStepFromAStuckProcessAndFromNothing) {
  const std::string job = "system.slice/slurmstepd.scope/job_7/";
  Write(job + "cgroup.events", "populated 1\nfrozen 0\n");
  Write(job + "step_0/slurm/cgroup.events", "populated 1\n");
  EXPECT_EQ(finder.List().at("7").content, Content::kStep);
  EXPECT_FALSE(finder.List().at("7").lasts);
  Write(job + "step_0/slurm/cgroup.events", "populated 0\n");
  Write(job + "step_batch/user/cgroup.events", "populated 1\n");
  EXPECT_EQ(finder.List().at("7").content, Content::kProcesses);
  EXPECT_TRUE(finder.List().at("7").lasts);
  Write(job + "cgroup.events", "populated 0\nfrozen 0\n");
  EXPECT_EQ(finder.List().at("7").content, Content::kNothing);
}

TEST_F(SlurmCgroups, OfVersion1TellTheSame) {
  const std::string job = "freezer/slurm/uid_1001/job_7/";
  Write(job + "cgroup.procs", "500\n");
  Write(job + "step_0/cgroup.procs", "501\n");
  EXPECT_EQ(finder.List().at("7").content, Content::kStep);
  Write(job + "cgroup.procs");
  EXPECT_EQ(finder.List().at("7").content, Content::kProcesses);
  Write(job + "step_0/cgroup.procs");
  EXPECT_EQ(finder.List().at("7").content, Content::kNothing);
}

TEST_F(SlurmCgroups, BeganWithTheirOldestSlurmstepd) {
  Write("freezer/slurm/uid_1001/job_7/cgroup.procs", "500\n501\n");
  for (const auto& [pid, second] : {std::pair(500, 2), {501, 1}}) {
    root.Write(fmt::format("proc/{}/stat", pid),
               fmt::format("{} (slurmstepd) S 1 0 0 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 {} 0 0\n", pid,
                           second * sysconf(_SC_CLK_TCK)));
  }
  const Time boot = Clock::now() - Uptime();
  EXPECT_NEAR(Seconds(finder.List().at("7").began.value() - boot), 1, 0.5);
}

}  // namespace
}  // namespace gputally::slurm
