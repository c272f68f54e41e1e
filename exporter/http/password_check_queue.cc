#include "http/password_check_queue.h"

#include <chrono>
#include <exception>

namespace gputally {
namespace {

constexpr std::chrono::seconds kLongestWait(5);

}  // namespace

bool PasswordCheckQueue::Run(const std::string& client, const std::function<void()>& task) {
  std::unique_lock lock(mutex_);
  const bool has_place = clients_.contains(client);
  if (clients_.size() >= (has_place ? kSharedPlaces : kPlaces)) return false;
  const auto place = clients_.insert(client);
  const auto ticket = queue_.emplace(has_place, arrivals_++).first;

  const auto may_go_on = [&] { return closed_ || (!running_ && queue_.begin() == ticket); };
  const bool turn = changed_.wait_for(lock, kLongestWait, may_go_on) && !closed_;
  queue_.erase(ticket);

  std::exception_ptr failure;
  if (turn) {
    running_ = true;
    lock.unlock();
    try {
      task();
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    running_ = false;
  }
  clients_.erase(place);
  changed_.notify_all();
  if (failure) std::rethrow_exception(failure);
  return turn;
}

void PasswordCheckQueue::Close() {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

size_t PasswordCheckQueue::occupied() const {
  const std::scoped_lock lock(mutex_);
  return clients_.size();
}

}  // namespace gputally
