#include "sources/kernel_log/kernel_log.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <future>

#include "base/file.h"
#include "support/eventually.h"
#include "support/temp_dir.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

std::string Record(int sequence) {
  return fmt::format("4,{0},{0}000,-;NVRM: Xid (PCI:0000:05:00): 119, Timeout\n", sequence);
}

auto Event(uint64_t sequence, bool backlog) {
  return AllOf(testing::Field(&KernelEvent::position, LogPosition{sequence, sequence * 1ms}),
               testing::Field(&KernelEvent::backlog, backlog));
}
auto Old(uint64_t sequence) { return Event(sequence, true); }
auto New(uint64_t sequence) { return Event(sequence, false); }

class KernelLogTest : public testing::Test {
 protected:
  void Write(std::string_view text, int flags = O_APPEND) const {
    const UniqueFd file(open(path_.c_str(), O_WRONLY | O_CREAT | flags, 0600));
    ASSERT_TRUE(WriteAll(file.get(), text));
  }
  void MakeFifo() const { ASSERT_EQ(mkfifo(path_.c_str(), 0600), 0); }
  std::vector<KernelEvent> ReadNow() { return log_.Read(Clock::now()); }
  std::vector<KernelEvent> Wait() { return log_.Read(Clock::now() + kPatience); }

  void ExpectToSleepUntilTheDeadline() {
    const Time deadline = Clock::now() + 300ms;
    const std::clock_t cpu = std::clock();
    EXPECT_THAT(log_.Read(deadline), IsEmpty());
    EXPECT_GE(Clock::now(), deadline);
    EXPECT_LT(std::clock() - cpu, CLOCKS_PER_SEC / 20);
  }

  TempDir dir_;
  std::string path_ = dir_ / "kmsg";
  KernelLog log_{path_, UniqueFd()};
};

TEST_F(KernelLogTest, WhatARelayReplaysIntoAFifoIsBacklog) {
  MakeFifo();
  EXPECT_THAT(ReadNow(), IsEmpty());
  constexpr int kFarFutureSeconds = 2'000'000'000;
  Write(
      "5,0,0,-;Linux version 6.1\n" + Record(1) +
      fmt::format("4,2,{}000000,-;NVRM: Xid (PCI:0000:05:00): 119, Timeout\n", kFarFutureSeconds));
  EXPECT_THAT(Wait(), ElementsAre(Old(1), testing::Field(&KernelEvent::backlog, false)));
}

TEST_F(KernelLogTest, TheFirstCallGivesTheWholeBacklogEvenPastItsDeadline) {
  std::string text = Record(1) + " SUBSYSTEM=pci\n " + Record(2);
  for (int i = 0; i < 5000; ++i) text += "6,2,2000,-;usb 1-1: new device\n";
  Write(text + Record(3));
  EXPECT_THAT(ReadNow(), ElementsAre(Old(1), Old(3)));
  Write(Record(4) + Record(5));
  EXPECT_THAT(Wait(), ElementsAre(New(4), New(5)));
}

TEST_F(KernelLogTest, OnlyTheFirstCallDoesNotWait) {
  Write("");
  const Time deadline = Clock::now() + kPatience;
  EXPECT_THAT(log_.Read(deadline), IsEmpty());
  EXPECT_LT(Clock::now(), deadline);
  Write("6,1,1000,-;usb 1-1: new device\n");
  ExpectToSleepUntilTheDeadline();
}

TEST_F(KernelLogTest, ALineCountsOnceItHasEnded) {
  Write(Record(1).substr(0, 50));
  EXPECT_THAT(ReadNow(), IsEmpty());
  Write(Record(1).substr(50));
  EXPECT_THAT(Wait(), ElementsAre(New(1)));
}

TEST_F(KernelLogTest, ACarriageReturnIsNoPartOfTheMessage) {
  Write("4,1,1000,-;NVRM: Xid (PCI:0000:05:00): 149, NETIR Fatal\r\n");
  EXPECT_THAT(ReadNow(), ElementsAre(testing::Field(&KernelEvent::fatal, true)));
}

TEST_F(KernelLogTest, NoPartOfAnOverlongLineCounts) {
  std::string line = Record(1);
  line.pop_back();
  line.resize(65536, 'x');
  Write(line + Record(2) + Record(3));
  EXPECT_THAT(ReadNow(), ElementsAre(Old(3)));
}

TEST_F(KernelLogTest, FollowsAFileThatIsTruncatedRewrittenOrReplaced) {
  Write(Record(1) + Record(2) + "4,3,");
  EXPECT_THAT(ReadNow(), ElementsAre(Old(1), Old(2)));
  Write(Record(4), O_TRUNC);
  EXPECT_THAT(Wait(), ElementsAre(New(4)));
  Write(Record(5) + Record(6), O_TRUNC);
  EXPECT_THAT(Wait(), ElementsAre(New(5), New(6)));
  Write(Record(7));
  dir_.Write("kmsg", Record(8));
  EXPECT_THAT(Wait(), ElementsAre(New(7)));
  EXPECT_THAT(Wait(), ElementsAre(New(8)));
}

TEST_F(KernelLogTest, AFifosWritersComeAndGo) {
  MakeFifo();
  EXPECT_THAT(Wait(), IsEmpty());
  for (const int sequence : {1, 2}) {
    auto reading = std::async(std::launch::async, [this] { return Wait(); });
    Write(Record(sequence));
    EXPECT_THAT(reading.get(), ElementsAre(New(static_cast<uint64_t>(sequence))));
    ExpectToSleepUntilTheDeadline();
  }
}

TEST_F(KernelLogTest, WhatWaitsInAFifoIsBacklog) {
  MakeFifo();
  const UniqueFd writer(open(path_.c_str(), O_RDWR));
  Write(Record(1) + std::string(20000, '\n') + Record(2));
  EXPECT_THAT(ReadNow(), ElementsAre(Old(1), Old(2)));
  ExpectToSleepUntilTheDeadline();
}

TEST_F(KernelLogTest, AFloodDoesNotHoldACallPastItsDeadline) {
  KernelLog endless("/dev/zero", UniqueFd());
  EXPECT_THAT(endless.Read(Clock::now() + 10ms), IsEmpty());
  EXPECT_THAT(endless.Read(Clock::now() + 10ms), IsEmpty());
}

TEST_F(KernelLogTest, NoRecordOfAFloodIsDroppedHoweverManyCallsItTakes) {
  constexpr int kRecords = 11'001;
  Write("");
  EXPECT_THAT(ReadNow(), IsEmpty());
  std::string text;
  for (int sequence = 1; sequence <= kRecords; ++sequence) text += Record(sequence);
  Write(text);
  uint64_t sequence = 0;
  while (sequence < kRecords) {
    const std::vector<KernelEvent> events = ReadNow();
    ASSERT_FALSE(events.empty()) << sequence;
    for (const KernelEvent& event : events) ASSERT_EQ(event.position.sequence, ++sequence);
  }
}

TEST_F(KernelLogTest, SaysWhatItWillMissUntilTheLogCanBeRead) {
  const auto fails_with = [&](const char* cause) {
    return ThrowsMessage<std::runtime_error>(AllOf(
        HasSubstr(path_), HasSubstr(cause), HasSubstr("Xid 119"), HasSubstr("NVSwitch errors")));
  };
  EXPECT_THAT([this] { Wait(); }, fails_with("No such file"));
  std::filesystem::create_directory(path_);
  EXPECT_THAT([this] { Wait(); }, fails_with("Is a directory"));
  std::filesystem::remove(path_);
  Write(Record(1));
  EXPECT_THAT(Wait(), ElementsAre(Old(1)));
}

TEST_F(KernelLogTest, AnInheritedLogNeedsNoPath) {
  KernelLog log(path_, UniqueFd(open(dir_.Write("hidden", Record(1)).c_str(), O_RDONLY)));
  EXPECT_THAT(log.Read(Clock::now()), ElementsAre(Old(1)));
}

// Does as systemd does, with a file that was read to its end, and exits with 0 if the log was
// taken and made ready, 1 if it was left, and 2 if it is in a wrong state.
[[noreturn]] void Inherit(const std::string& passed, const std::string& wanted, pid_t meant_for) {
  dup2(open(passed.c_str(), O_RDONLY), 3);
  lseek(3, 0, SEEK_END);
  setenv("LISTEN_PID", std::to_string(meant_for).c_str(), 1);
  setenv("LISTEN_FDS", "1", 1);
  const UniqueFd log = InheritedKernelLog(wanted);
  if (!log) _exit(1);
  const bool ready = log.get() == 3 && lseek(3, 0, SEEK_CUR) == 0 &&
                     fcntl(3, F_GETFD) == FD_CLOEXEC && (fcntl(3, F_GETFL) & O_NONBLOCK) != 0;
  _exit(ready ? 0 : 2);
}

TEST_F(KernelLogTest, TakesFromSystemdOnlyTheLogThatIsMeantForIt) {
  using testing::ExitedWithCode;
  Write(Record(1));
  EXPECT_EXIT(Inherit(path_, path_, getpid()), ExitedWithCode(0), "");
  EXPECT_EXIT(Inherit(path_, path_, getppid()), ExitedWithCode(1), "");
  EXPECT_EXIT(Inherit(path_, dir_.Write("other", ""), getpid()), ExitedWithCode(1), "");
  EXPECT_EXIT(Inherit("/dev/null", "/dev/kmsg", getpid()), ExitedWithCode(1), "");
}

}  // namespace
}  // namespace gputally
