#include "sampler/process_watch.h"

#include <gtest/gtest.h>

#include "support/eventually.h"
#include "support/temp_dir.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;

struct Processes : testing::Test {
  GpuReport Report() {
    GpuReport report;
    watch.Fill(report, now, [](Usage&) {});
    return report;
  }

  bool IsBackground(const std::string& program, bool only_draws, std::optional<double> mebibytes) {
    const std::string folder = "proc/" + std::to_string(++pid);
    root.Write(folder + "/status", "Name:\t" + program + "\nUid:\t0\t0\t0\t0\n");
    root.Write(folder + "/cgroup", "0::/\n");
    root.Write(folder + "/stat", std::to_string(pid) + " (" + program +
                                     ") S 0 0 0 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 100 0 0\n");
    GpuProcess process{.pid = pid, .background = only_draws};
    if (mebibytes) process.memory = *mebibytes * (1 << 20);
    watch.Observe(now += 1s, std::vector{process}, 0, /*refresh=*/true);
    return Report().usage.processes.back().background;
  }

  TempDir root;
  OwnerResolver resolver{{root / "proc", root / "pods", root / "containers"},
                         {.wait_limit = kPatience}};
  ProcessWatch watch{&resolver, root / "proc"};
  Time now{1h};
  int pid = 100;
};

TEST_F(Processes, BackgroundNeedsASmallKnownSizeWhateverTheName) {
  EXPECT_TRUE(IsBackground("Xorg", true, 4));
  EXPECT_FALSE(IsBackground("Xorg", true, 2048));
  EXPECT_FALSE(IsBackground("Xorg", true, std::nullopt));
  EXPECT_TRUE(IsBackground("nvidia-cuda-mps", false, 66));
  EXPECT_FALSE(IsBackground("nvidia-cuda-mps", false, 300));
  EXPECT_FALSE(IsBackground("nvidia-cuda-mps", false, std::nullopt));
  EXPECT_FALSE(IsBackground("python", false, 66));
}

TEST_F(Processes, AreCountedOnlyWhileTheDriverListsThem) {
  watch.Observe(now, std::vector<GpuProcess>(), 0, false);
  EXPECT_EQ(Report().readings[Reading::kProcesses], 0);
  EXPECT_TRUE(watch.Observe(now += 1s, std::vector<GpuProcess>{{.pid = 7}}, 0, false));
  EXPECT_EQ(Report().readings[Reading::kProcesses], 1);
  EXPECT_TRUE(watch.Observe(now += 1s, std::nullopt, 0, false));
  EXPECT_EQ(Report().readings[Reading::kProcesses], std::nullopt);
}

}  // namespace
}  // namespace gputally
