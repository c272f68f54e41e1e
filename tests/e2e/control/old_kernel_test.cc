// A kernel without pidfd_open, as RHEL 8's. A seccomp filter hides the call.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <csignal>
#include <functional>
#include <optional>
#include <thread>

#include "base/process_handle.h"
#include "e2e/harness/clients.h"

namespace gputally {
namespace {

using testing::Eq;

// The filter binds only the new thread and the processes that it starts.
void WithoutPidfd(uint32_t error, const std::function<void()>& test) {
  std::thread([&] {
    sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pidfd_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const sock_fprog program{std::size(filter), filter};
    ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
    ASSERT_TRUE(ProcessHandle(getpid()).is_polled());
    test();
  }).join();
}

TEST(OldKernel, ALeaseOutlivesARestartAndEndsWithItsProcess) {
  WithoutPidfd(ENOSYS, [] {
    FakeNode node;
    std::optional<Daemon> daemon(std::in_place, node);
    HeldJob job(*daemon, {"--exclusive"});
    ASSERT_EQ(job.Gpus(), node.gpu(0).uuid());
    daemon->Stop(SIGTERM);
    daemon.emplace(node);
    ASSERT_TRUE(daemon->Observes(node.gpu(0), 1));
    EXPECT_TRUE(daemon->Eventually("gputally_scheduler_leases", {}, Eq(1)));
    job.Signal(SIGKILL);
    job.Wait();
    EXPECT_TRUE(daemon->Eventually("gputally_scheduler_leases", {}, Eq(0)));
  });
}

TEST(OldKernel, TheNextJobIsNotRefusedWhileTheLastOnesEndIsUnnoticed) {
  WithoutPidfd(ENOSYS, [] {
    FakeNode node;
    const Daemon daemon(node);
    for (int job = 0; job < 5; ++job) {
      EXPECT_THAT(RunBriefly(daemon, {"--exclusive"}), Prints(node.gpu(0).uuid()));
    }
  });
}

TEST(OldKernel, InASandboxAPauseEndsTheDriverChildAndAResumeStartsAnother) {
  WithoutPidfd(EPERM, [] {
    FakeNode node;
    const Daemon daemon(node);
    ASSERT_TRUE(daemon.Eventually("gputally_driver_up", {}, Eq(1)));
    ASSERT_EQ(daemon.Run({"pause"}).status, 0);
    ASSERT_EQ(daemon.Run({"resume"}).status, 0);
    EXPECT_TRUE(daemon.Observes(node.gpu(0), 1));
  });
}

}  // namespace
}  // namespace gputally
