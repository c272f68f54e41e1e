#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <utility>

namespace gputally {

// Runs password checks, which are slow on purpose, one at a time on their callers' threads, with a
// short queue that no single client can fill or hold up. Thread-safe.
class PasswordCheckQueue {
 public:
  // How many checks may wait or run. Past kSharedPlaces, only a client with none gets in.
  static constexpr size_t kPlaces = 24;
  static constexpr size_t kSharedPlaces = 16;

  // False, and the task is not run, if there is no place or its turn does not come in five seconds.
  bool Run(const std::string& client, const std::function<void()>& task);

  // Turns away all who wait or come later.
  void Close();

  size_t occupied() const;

 private:
  // Whether the client had a place already, then the order of arrival.
  using Ticket = std::pair<bool, uint64_t>;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::multiset<std::string> clients_;
  std::set<Ticket> queue_;
  uint64_t arrivals_ = 0;
  bool running_ = false;
  bool closed_ = false;
};

}  // namespace gputally
