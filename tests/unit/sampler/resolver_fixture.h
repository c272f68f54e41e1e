#pragma once

#include <fcntl.h>
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/file.h"
#include "base/unique_fd.h"
#include "sampler/owners/resolver.h"
#include "support/eventually.h"
#include "support/temp_dir.h"

namespace gputally {

inline constexpr Duration kAtOnce{0};
// For tests in which a read hangs. The others wait as long as a loaded machine needs.
inline constexpr Duration kBrief = std::chrono::milliseconds(50);

inline size_t Threads() { return ListDirectory("/proc/self/task")->size(); }

struct FakeProcess {
  uid_t uid = 1200;
  std::string cgroup = "/";
  uint64_t start_time = 100;
  int parent = 0;
  char state = 'S';
};

class Resolver : public testing::Test {
 protected:
  void TearDown() override {
    resolver_.reset();
    for (const std::string& fifo : fifos_) {
      const UniqueFd wakes_readers(open(fifo.c_str(), O_RDWR | O_CLOEXEC));
      std::filesystem::remove(fifo);
    }
  }

  void Set(int pid, const FakeProcess& process) {
    root_.Write(fmt::format("proc/{}/status", pid),
                fmt::format("Name:\tUid: 5\nUid:\t{}\t0\t0\t0\n", process.uid));
    root_.Write(fmt::format("proc/{}/cgroup", pid), "0::" + process.cgroup + "\n");
    root_.Write(fmt::format("proc/{}/stat", pid),
                fmt::format("{} (a) Z 9\n(b) {} {} 0 0 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 {} 0 0\n",
                            pid, process.state, process.parent, process.start_time));
  }
  void Remove(const std::string& name) { std::filesystem::remove_all(root_ / name); }
  void Hang(int pid, std::string_view file) {
    fifos_.push_back(root_ / fmt::format("proc/{}/{}", pid, file));
    ASSERT_EQ(mkfifo((root_ / "fifo").c_str(), 0600), 0);
    std::filesystem::rename(root_ / "fifo", fifos_.back());
  }

  OwnerResolver& resolver() {
    if (!resolver_) {
      resolver_.emplace(OwnerPaths{root_ / "proc", root_ / "pods", root_ / "containers"}, timing_,
                        look_up_);
    }
    return *resolver_;
  }
  ProcessIdentity Identify(int pid) { return resolver().Resolve(std::vector{pid}).at(0); }
  Owner OwnerOf(int pid) { return Identify(pid).owner; }
  std::vector<std::string> UsersOf(const std::vector<int>& pids) {
    std::vector<std::string> users;
    for (const ProcessIdentity& found : resolver().Resolve(pids)) users.push_back(found.owner.user);
    return users;
  }

  TempDir root_;
  OwnerTiming timing_{.wait_limit = kPatience,
                      .startup = std::chrono::hours(1),
                      .refresh = std::chrono::hours(1),
                      .linger = std::chrono::hours(1)};
  UserLookUp look_up_ = [](uid_t uid) -> std::optional<std::string> {
    const std::map<uid_t, std::string> names = {
        {1200, "ada"}, {1201, "bob"}, {7, "unknown"}, {8, "other"}};
    return names.contains(uid) ? std::optional(names.at(uid)) : std::nullopt;
  };

 private:
  std::vector<std::string> fifos_;
  std::optional<OwnerResolver> resolver_;
};

}  // namespace gputally
