#include "sources/allocations/job_map_watcher.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <filesystem>

#include "base/uptime.h"
#include "support/eventually.h"
#include "support/temp_dir.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::IsEmpty;

// A file is dated by the real clock, so the simulated one is set by the files.
struct JobMapOverTime : testing::Test {
  // Writes the file at the present simulated time, and gives it a later date than the last one.
  void Write(const std::string& name, const std::string& text) {
    ASSERT_TRUE(Eventually([&] {
      root.Write("map/" + name, text);
      now.wall = ReadJobMap(root / "map", {}).changed;
      return now.wall > last_write + 20ms;
    }));
    last_write = now.wall;
  }

  JobMapWatcher::State Read(Duration later) {
    now = {now.steady + later, now.wall + later};
    return watcher.Read(now);
  }

  void SetCgroup(const std::string& job, bool has_step) const {
    const std::string path = "fs/cgroup/system.slice/slurmstepd.scope/job_" + job;
    const char* events = has_step ? "populated 1\n" : "populated 0\n";
    root.Write(path + "/cgroup.events", events);
    root.Write(path + "/step_extern/slurm/cgroup.events", events);
  }

  TempDir root;
  Moment now{Time(1000h)};
  WallTime last_write;
  JobMapWatcher watcher{root / "map", {.sysfs = root.path(), .gpus = {"nvidia0"}}, [](uid_t uid) {
                          return uid == 4001 ? std::optional<std::string>("ada") : std::nullopt;
                        }};
};

// A file's date and its folder's may differ by a tick of the kernel's clock.
MATCHER_P(IsAbout, time, "") { return std::abs(Seconds(arg - time)) < 0.5; }

TEST_F(JobMapOverTime, ALineAtTheFirstReadStartsWhenItWasWritten) {
  Write("0", "501\n");
  const Time written = now.steady;
  const Time start = *Read(1h).allocations.at(0).start;
  EXPECT_THAT(start, IsAbout(written));
  EXPECT_EQ(Read(5s).allocations.at(0).start, start);
}

TEST_F(JobMapOverTime, SinceBootDatesALineWhateverTheWallClockSays) {
  Write("0", "501 since_boot=1\n");
  now.wall += std::chrono::years(10);
  const Time boot = now.steady - Uptime();
  EXPECT_THAT(*Read(0s).allocations.at(0).start, IsAbout(boot + 1s));
}

TEST_F(JobMapOverTime, AUidGetsItsName) {
  Write("0", "4711 4001\n4712 4002\n");
  std::vector<Allocation> all;
  ASSERT_TRUE(Eventually([&] { return (all = Read(0s).allocations).size() == 2; }));
  EXPECT_EQ(all[0].owner, (Owner{.user = "ada", .slurm_job = "4711"}));
  EXPECT_EQ(all[1].owner, (Owner{.user = "4002", .slurm_job = "4712"}));
}

TEST_F(JobMapOverTime, APodIsBilledUntilItWasLastSeenAndThroughTheSilenceIfItIsStillThere) {
  const std::string line = "namespace=nlp pod=a refresh=2\n";
  Write("0", line);
  const Time seen = now.steady;
  EXPECT_EQ(Read(2s).allocations.at(0).end, Time::max());
  const Time end = Read(5s).allocations.at(0).end;
  EXPECT_THAT(end, IsAbout(seen));
  EXPECT_THAT(Read(5s).allocations, IsEmpty());

  Write("0", line);
  const Allocation again = Read(1s).allocations.at(0);
  EXPECT_EQ(again.start, end);
  EXPECT_EQ(again.end, Time::max());
}

TEST_F(JobMapOverTime, TheGpusOfAWriterThatHasGoneAreCountedUntilItIsBack) {
  Write("0", "pod=a until=1 refresh=2\n");
  Write("1", "501 until=1\n");
  EXPECT_EQ(Read(1s).lapsed_gpus, 1);
  std::filesystem::remove_all(root / "map");
  const JobMapWatcher::State state = Read(1s);
  EXPECT_EQ(state.lapsed_gpus, 1);
  EXPECT_THAT(state.failure, HasSubstr("No such file"));
  Write("0", "");
  EXPECT_EQ(Read(1s).lapsed_gpus, 0);
}

TEST_F(JobMapOverTime, ALineEndsAtItsUntil) {
  Write("0", "");
  const WallTime until = now.wall + 1h;
  Write("0", fmt::format("501 until={:.6f}\n", UnixSeconds(until)));
  Read(1s);
  const Time end = now.steady + (until - now.wall);
  EXPECT_THAT(Read(2h).allocations.at(0).end, IsAbout(end));
}

TEST_F(JobMapOverTime, AJobWhoseEpilogNeverRunsEndsWithItsCgroup) {
  Write("slurm-0@501", "501\n");
  EXPECT_EQ(Read(1s).allocations.at(0).end, Time::max());
  SetCgroup("501", true);
  EXPECT_EQ(Read(4s).allocations.at(0).end, Time::max());
  SetCgroup("501", false);
  const Time end = Read(4s).allocations.at(0).end;
  EXPECT_EQ(end, now.steady - 2s);
  EXPECT_THAT(Read(4s).allocations, IsEmpty());
}

TEST_F(JobMapOverTime, ThePrologsLineForAJobThatEndedUnseenHoldsNothing) {
  Write("slurm-0@501", "501 since_boot=1\n502\n");
  SetCgroup("503", true);
  const std::vector<Allocation> all = Read(1h).allocations;
  ASSERT_EQ(all.size(), 2U);
  EXPECT_EQ(all[0].end, all[0].start);
  EXPECT_EQ(all[1].end, Time::max());
}

}  // namespace
}  // namespace gputally
