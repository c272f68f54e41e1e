#pragma once

#include <array>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "http/password_check_queue.h"

namespace gputally {

// bcrypt hashes, by user name.
using PasswordHashes = std::map<std::string, std::string>;

// libcrypt would also take DES and MD5.
bool IsBcryptHash(std::string_view text);

// The hashes that a refusal of `user` must compute: one of each cost in use, the user's own first.
// It therefore takes as long whether or not the user exists.
std::vector<std::string> HashesToTry(const PasswordHashes& users, const std::string& user);

// Checks basic authentication, and remembers verdicts so that bcrypt runs once. Thread-safe.
class PasswordChecker {
 public:
  enum class Verdict { kRight, kWrong, kBusy };

  PasswordChecker();

  // `authorization` is the header's value. May wait for other checks.
  Verdict Check(const PasswordHashes& users, std::string_view authorization,
                const std::string& client);

  // Makes every check that waits, or comes later, end with kBusy.
  void Close() { queue_.Close(); }

 private:
  using Digest = std::array<unsigned char, 32>;

  std::optional<Verdict> Recall(const Digest& attempt) const;
  void Remember(const Digest& attempt, Verdict verdict);

  const std::string salt_;
  PasswordCheckQueue queue_;
  mutable std::mutex mutex_;
  // Apart, so that wrong passwords cannot push a right one out.
  std::set<Digest> right_;
  std::set<Digest> wrong_;
};

}  // namespace gputally
