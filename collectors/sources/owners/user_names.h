#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sources/owners/look_up_cache.h"
#include "sources/owners/timing.h"

namespace gputally {

// An account's name, or nothing. May block for ever, and outlive its caller.
using UserLookUp = std::function<std::optional<std::string>(uid_t)>;

// Asks the system's user database. Throws std::runtime_error if the record is too long.
std::optional<std::string> LookUpUser(uid_t uid);

struct UserName {
  std::string text;      // The name, else the number.
  bool awaited = false;  // The uid's first look-up has yet to end.
};

// A cache of user names. Thread-safe.
class UserNames {
 public:
  UserNames(UserLookUp look_up, OwnerTiming timing);

  // One for each uid, in order. Waits only for a uid's first look-up, and not past the deadline.
  std::vector<UserName> Find(std::span<const uid_t> uids, Time deadline);

 private:
  LookUpCache<uid_t, std::string> cache_;
};

}  // namespace gputally
