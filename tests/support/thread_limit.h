#pragma once

#include <sys/resource.h>
#include <unistd.h>

namespace gputally {

// RLIMIT_NPROC counts all of a user's threads and spares root, so a test of it needs a user that no
// other test has at that moment.
inline uid_t UnusedUid() { return 62000 + getpid() % 3000; }

// Sets the soft limit of this process, or of another that has the same user.
inline bool LimitThreads(rlim_t threads, pid_t pid = 0) {
  rlimit limit{};
  if (prlimit(pid, RLIMIT_NPROC, nullptr, &limit) != 0) return false;
  limit.rlim_cur = threads < limit.rlim_max ? threads : limit.rlim_max;
  return prlimit(pid, RLIMIT_NPROC, &limit, nullptr) == 0;
}

// There is no way back, so call it in a death test's child.
inline bool BecomeUser(uid_t uid) { return setgid(uid) == 0 && setuid(uid) == 0; }

}  // namespace gputally
