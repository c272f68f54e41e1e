#include "sources/host/host.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <ctime>
#include <filesystem>

#include "base/file.h"
#include "base/proc_stat.h"
#include "base/unique_fd.h"
#include "support/temp_dir.h"

namespace gputally {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

auto FailsWith(const std::string& file, const std::string& cause) {
  return ThrowsMessage<std::runtime_error>(AllOf(HasSubstr(file), HasSubstr(cause)));
}

TEST(Meminfo, IsReadInBytes) {
  const TempDir proc;
  proc.Write("meminfo", "MemTotal:    4294967296 kB\nMemFree: 1 kB\nMemAvailable:\t2048 kB");
  EXPECT_EQ(ReadMeminfo(proc.path()).physical, 4294967296.0 * 1024);
  EXPECT_EQ(ReadMeminfo(proc.path()).available, 2048 * 1024);
}

TEST(Meminfo, LeavesOutAMissingOrBrokenMemAvailable) {
  const TempDir proc;
  for (const std::string line :
       {"", "MemAvailable: -1 kB", "MemAvailable:\n7", "XMemAvailable: 7"}) {
    proc.Write("meminfo", "MemTotal: 8 kB\n" + line);
    EXPECT_EQ(ReadMeminfo(proc.path()).available, std::nullopt) << line;
  }
}

TEST(Meminfo, LeavesOutMoreAvailableMemoryThanThereIs) {
  const TempDir proc;
  proc.Write("meminfo", "MemTotal: 8 kB\nMemAvailable: 9 kB\n");
  EXPECT_EQ(ReadMeminfo(proc.path()).physical, 8192);
  EXPECT_EQ(ReadMeminfo(proc.path()).available, std::nullopt);
  proc.Write("meminfo", "MemTotal: 8 kB\nMemAvailable: 8 kB\n");
  EXPECT_EQ(ReadMeminfo(proc.path()).available, 8192);
}

TEST(UsableMemory, IsWholeBytesRoundedDown) {
  EXPECT_EQ(HostMemory{.physical = 25273536512}.Usable(0.8), 20218829209);
  EXPECT_EQ((HostMemory{.physical = 100, .cgroup_limit = 0}.Usable(0.8)), 0);
  for (const uint64_t bytes : {1ULL, 100ULL, 1000ULL, 25273536512ULL, 4'000'000'000'000ULL}) {
    const HostMemory memory{.physical = static_cast<double>(bytes)};
    for (int thousandths = 1; thousandths <= 1000; ++thousandths) {
      const uint64_t exact = bytes * thousandths / 1000;
      ASSERT_EQ(memory.Usable(thousandths / 1000.0), exact) << thousandths;
      ASSERT_EQ(memory.Usable(thousandths / 10.0 / 100), exact) << thousandths;
    }
  }
}

TEST(Meminfo, NamesTheFileAndTheCause) {
  const TempDir proc;
  EXPECT_THAT([&] { ReadMeminfo(proc.path()); }, FailsWith(proc / "meminfo", "No such file"));
  proc.Write("meminfo", "MemFree: 1 kB\n");
  EXPECT_THAT([&] { ReadMeminfo(proc.path()); }, FailsWith(proc / "meminfo", "MemTotal"));
}

TEST(Meminfo, AgreesWithPagesTimesPageSize) {
  if (ReadFile("/proc/mounts").value_or("").find(" /proc/meminfo ") != std::string::npos) {
    GTEST_SKIP() << "this container has a meminfo of its own";
  }
  EXPECT_EQ(ReadMeminfo("/proc").physical, PhysicalMemory());
}

TEST(CgroupLimit, IsTheTightestAmongAncestors) {
  const TempDir sys;
  sys.Write("fs/cgroup/cgroup.controllers", "memory\n");
  sys.Write("fs/cgroup/memory/memory.max", "1000\n");
  sys.Write("fs/cgroup/memory/b/memory.max", "max\n");
  sys.Write("fs/cgroup/memory/b/c/memory.max", "2000\n");
  sys.Write("fs/cgroup/memory/b/c/d/cgroup.procs", "");
  for (const std::string& name :
       std::vector<std::string>{"/memory/b/c", "memory/b/c/", "/memory/b/c/d",
                                sys / "fs/cgroup/memory/b", "/sys/fs/cgroup/memory/b"}) {
    EXPECT_EQ(ReadCgroupLimit(sys.path(), name), 1000) << name;
  }
  EXPECT_EQ(ReadCgroupLimit(sys.path(), "/"), std::nullopt);
  sys.Write("fs/cgroup/memory/b/memory.high", "900\n");
  EXPECT_EQ(ReadCgroupLimit(sys.path(), "/memory/b/c"), 900);
}

TEST(CgroupLimit, ComesFromVersion1OnAHybridHost) {
  const TempDir sys;
  sys.Write("fs/cgroup/unified/slurm/cgroup.controllers", "");
  sys.Write("fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  sys.Write("fs/cgroup/memory/free/memory.limit_in_bytes", "9223372036854710272\n");
  sys.Write("fs/cgroup/memory/slurm/memory.limit_in_bytes", "4096\n");
  EXPECT_EQ(ReadCgroupLimit(sys.path(), "/slurm"), 4096);
  EXPECT_EQ(ReadCgroupLimit(sys.path(), sys / "fs/cgroup/memory/slurm"), 4096);
  EXPECT_EQ(ReadCgroupLimit(sys.path(), sys / "fs/cgroup/unified/slurm"), 4096);
  EXPECT_EQ(ReadCgroupLimit(sys.path(), "/free"), std::nullopt);
}

TEST(CgroupLimit, ComesFromVersion2OnAHybridHostThatMovedTheController) {
  const TempDir sys;
  sys.Write("fs/cgroup/unified/jobs/memory.max", "8192\n");
  EXPECT_EQ(ReadCgroupLimit(sys.path(), "/jobs"), 8192);
}

TEST(CgroupLimit, NamesWhatIsWrong) {
  const TempDir sys;
  sys.Write("fs/cgroup/a/memory.max", "lots\n");
  const auto read = [&](const char* name) {
    return [&sys, name] { ReadCgroupLimit(sys.path(), name); };
  };
  EXPECT_THAT(read("/b"), FailsWith("fs/cgroup/b", "No such file"));
  EXPECT_THAT(read("/a"), FailsWith("a/memory.max", "lots"));
  EXPECT_THAT(read("/a/memory.max"), FailsWith("a/memory.max", "Not a directory"));
  EXPECT_THAT(read("/../a"), FailsWith("/../a", "from the root"));
}

class PciBus : public testing::Test {
 protected:
  void Add(const std::string& address, const char* vendor = "0x10de\n",
           const char* device_class = "0x030200\n") {
    sys_.Write(kDevices + address + "/vendor", vendor);
    sys_.Write(kDevices + address + "/class", device_class);
  }
  void SetDeviceId(const std::string& address, const char* id) {
    sys_.Write(kDevices + address + "/device", id);
  }
  void Link(const std::string& name, const char* target) {
    std::filesystem::create_symlink(target, sys_ / (kDevices + name));
  }
  void SetPower(const std::string& address, const char* status) {
    sys_.Write(kDevices + address + "/power/runtime_status", status);
  }
  const std::string& sys() const { return sys_.path(); }

 private:
  static constexpr char kDevices[] = "bus/pci/devices/";
  TempDir sys_;
};

TEST_F(PciBus, CountsOnlyGpusThatTheDriverShouldList) {
  Add("0000:01:00.0", "0x10de\n", "0x030000\n");
  Link("0000:01:00.0/driver", "../../drivers/nvidia");
  Add("0000:02:00.0");
  Add("0000:01:00.1", "0x10de\n", "0x040300\n");  // Audio.
  Add("0000:03:00.0", "0x10de\n", "0x068000\n");  // NVSwitch.
  Add("0000:04:00.0", "0x1a03\n", "0x030000\n");
  Add("0000:02:00.4");
  Link("0000:02:00.4/physfn", "../0000:02:00.0");
  Add("0000:05:00.0");
  Link("0000:05:00.0/driver", "../../drivers/vfio-pci");
  Add("0000:06:00.0");
  Link("0000:06:00.0/driver", "../../drivers/pci-stub");
  EXPECT_EQ(ListPciGpus(sys()).size(), 2);
}

// Two GPUs that NVIDIA's module has taken, with the minors 1 and 0.
class BoundGpus : public PciBus {
 protected:
  using Cause = UnusableCard::Cause;
  static constexpr char kFirst[] = "0000:01:00.0";
  static constexpr char kSecond[] = "0000:02:00.0";

  BoundGpus() {
    for (const std::string address : {kFirst, kSecond}) {
      Add(address);
      Link(address + "/driver", "../../drivers/nvidia");
    }
  }
  void Describe(const std::string& address, const std::string& excluded = "No") {
    proc_.Write("driver/nvidia/gpus/" + address + "/information",
                std::string("Model: \t\t H100\nDevice Minor: \t ") +
                    (address == kFirst ? "1" : "0") + "\nGPU Excluded:\t " + excluded + "\n");
  }
  void Exclude(const std::string& uuids) {
    proc_.Write("driver/nvidia/params", "GpuBlacklist: \"\"\nExcludedGpus: \"" + uuids + "\"\n");
  }
  // The bus with the other GPU withheld for that cause.
  static PciGpus Only(const std::string& address, Cause cause) {
    const std::string other = address == kFirst ? kSecond : kFirst;
    return {{address}, {other}, {}, {kFirst, kSecond}, {{other, {cause, "nvidia"}}}};
  }
  PciGpus Read() const { return ReadPciGpus(sys(), proc_.path()); }
  const TempDir& proc() const { return proc_; }

 private:
  TempDir proc_;
};

TEST_F(BoundGpus, AreExpectedLikeUnboundOnesButNotLikeThoseOfOtherDrivers) {
  Add("0000:03:00.0");
  Add("0000:04:00.0");
  Link("0000:04:00.0/driver", "../../drivers/nouveau");
  Add("0000:05:00.0");
  Link("0000:05:00.0/driver", "../../drivers/nvgrace_gpu_vfio_pci");
  const PciGpus truth{.expected = {kFirst, kSecond, "0000:03:00.0"},
                      .withheld = {"0000:04:00.0", "0000:05:00.0"},
                      .passed_through = {"0000:05:00.0"},
                      .driven = {kFirst, kSecond},
                      .unusable = {{"0000:04:00.0", {Cause::kOtherDriver, "nouveau"}}}};
  EXPECT_EQ(Read(), truth);
  Describe(kFirst);
  Describe(kSecond);
  EXPECT_EQ(Read(), truth);
  EXPECT_EQ(ListPciGpus(sys()), truth.expected);
}

TEST_F(BoundGpus, AnOldCardThatTheLoadedModuleLeftAloneIsNamedAndStillExpected) {
  for (const auto& [address, id] :
       {std::pair("0000:03:00.0", "0x128b\n"), {"0000:04:00.0", "0x2330\n"}}) {
    Add(address);
    SetDeviceId(address, id);
  }
  SetDeviceId(kFirst, "0x1db4\n");
  EXPECT_THAT(Read().unusable, IsEmpty());
  Describe(kFirst);
  Describe(kSecond);
  EXPECT_THAT(Read().unusable,
              ElementsAre(testing::Pair("0000:03:00.0", UnusableCard{Cause::kTooOld})));
  EXPECT_EQ(Read().expected.size(), 4);
}

TEST_F(BoundGpus, AreAllHiddenInAContainerWithoutNvidiasRuntime) {
  Describe(kFirst);
  Describe(kSecond);
  Exclude("");
  proc().Write("self/root/dev/null", "");
  proc().Write("self/mounts", "tmpfs /dev tmpfs rw 0 0\n");
  const UnusableCard hidden{Cause::kHidden, "nvidia"};
  EXPECT_THAT(Read().unusable,
              ElementsAre(testing::Pair(kFirst, hidden), testing::Pair(kSecond, hidden)));
}

TEST_F(BoundGpus, ThatAContainerHidesAreWithheld) {
  Describe(kSecond);
  EXPECT_EQ(Read(), Only(kSecond, Cause::kHidden));
}

TEST_F(BoundGpus, ThatAreExcludedAreWithheld) {
  Describe(kFirst);
  Describe(kSecond, "Yes");
  EXPECT_EQ(Read(), Only(kFirst, Cause::kExcluded));
  Exclude("GPU-2");
  EXPECT_EQ(Read(), Only(kFirst, Cause::kExcluded));
}

// The "Yes" would show if the file were read.
TEST_F(BoundGpus, AreNotWokenByReadingTheirInformation) {
  Describe(kFirst, "Yes");
  Describe(kSecond);
  SetPower(kFirst, "suspended\n");
  EXPECT_THAT(Read().withheld, IsEmpty());
  SetPower(kFirst, "active\n");
  Exclude("");
  EXPECT_THAT(Read().withheld, IsEmpty());
}

TEST_F(BoundGpus, ThatSleepAreWithheldIfSomeAreExcluded) {
  Describe(kFirst);
  Describe(kSecond);
  Exclude("GPU-2");
  SetPower(kSecond, "suspended\n");
  EXPECT_THAT(Read().withheld, ElementsAre(kSecond));
}

TEST_F(BoundGpus, WithoutADeviceFileAreWithheldOnlyInAContainer) {
  Describe(kFirst);
  Describe(kSecond);
  Exclude("");
  proc().Write("self/root/dev/nvidiactl", "");
  proc().Write("self/root/dev/nvidia1", "");
  proc().Write("self/mounts", "udev /dev devtmpfs rw 0 0\n");
  EXPECT_THAT(Read().withheld, IsEmpty());
  proc().Write("self/mounts", "tmpfs /dev tmpfs rw 0 0\nudev /dev/nvidia1 devtmpfs ro 0 0\n");
  EXPECT_THAT(Read().withheld, ElementsAre(kSecond));
  proc().Write("self/root/dev/nvidia0", "");
  EXPECT_THAT(Read().withheld, IsEmpty());
}

TEST_F(PciBus, ThatCannotBeListedIsNotEmpty) {
  EXPECT_THAT([&] { ReadPciGpus(sys(), sys()); }, FailsWith("bus/pci/devices", "No such file"));
  EXPECT_THAT([&] { ListPciGpus(sys()); }, FailsWith("bus/pci/devices", "No such file"));
  EXPECT_FALSE(AllPciGpusSuspended(sys()));
}

TEST_F(PciBus, TellsWhichGpusSleep) {
  Add("0000:00:02.0", "0x8086\n");
  EXPECT_FALSE(AllPciGpusSuspended(sys()));
  Add("0000:3b:00.0");
  Add("10000:01:00.0");
  SetPower("0000:3b:00.0", "suspended\n");
  SetPower("10000:01:00.0", "active\n");
  EXPECT_TRUE(IsSuspended(sys(), "00000000:3B:00.0"));
  EXPECT_TRUE(IsSuspended(sys(), "0000:3b:00.0"));
  for (const char* id :
       {"00010000:01:00.0", "0000:99:00.0", "", "000", "../devices/0000:3b:00.0"}) {
    EXPECT_FALSE(IsSuspended(sys(), id)) << id;
  }
  EXPECT_FALSE(AllPciGpusSuspended(sys()));
  SetPower("10000:01:00.0", "suspended\n");
  EXPECT_TRUE(IsSuspended(sys(), "00010000:01:00.0"));
  EXPECT_TRUE(AllPciGpusSuspended(sys()));
}

TEST(OwnProcess, IsDescribed) {
  const ProcessStats before = ReadOwnProcessStats();
  const UniqueFd extra(open("/dev/null", O_RDONLY | O_CLOEXEC));
  const ProcessStats after = ReadOwnProcessStats();
  EXPECT_EQ(after.open_fds, before.open_fds.value() + 1);
  EXPECT_EQ(after.open_fds, ListDirectory("/proc/self/fd")->size() - 1);
  EXPECT_GE(after.max_fds, after.open_fds);
  EXPECT_GT(after.cpu_seconds, 0);
  EXPECT_GT(after.resident_bytes, 1 << 20);
  EXPECT_GT(after.virtual_bytes, after.resident_bytes);
  EXPECT_EQ(after.start_time, before.start_time);
  EXPECT_NEAR(after.start_time.value(), static_cast<double>(std::time(nullptr)), 600);
}

TEST(ProcStat, IsNotFooledByTheProcessName) {
  const auto stat =
      ParseProcStat("7 (a) Z 1\n(b) ) S 42 7 7 0 -1 0 0 0 0 0 30 12 0 0 20 0 1 0 555 4096 3 0\n");
  ASSERT_TRUE(stat);
  EXPECT_FALSE(stat->exiting);
  EXPECT_EQ(stat->parent, 42);
  EXPECT_EQ(stat->start_time, 555U);
  EXPECT_EQ(stat->virtual_bytes, 4096U);
  EXPECT_EQ(stat->resident_pages, 3U);
  for (const char* text : {"", "7 (a", "7 (a)", "7 (a) S 1 7 7"}) {
    EXPECT_FALSE(ParseProcStat(text)) << text;
  }
}

TEST(ProcStat, SeesAnExitBeforeTheProcessIsAZombie) {
  EXPECT_TRUE(ParseProcStat("7 (a) Z 1 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 5")->exiting);
  EXPECT_TRUE(ParseProcStat("7 (a) D 1 7 7 0 -1 4194308 0 0 0 0 0 0 0 0 20 0 3 0 5")->exiting);
}

}  // namespace
}  // namespace gputally
