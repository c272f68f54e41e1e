#include "loop/off_loop.h"

#include <utility>

#include "base/units.h"

namespace gputally {

bool OffLoop::Run(std::function<void()> work, Duration timeout, Then then) {
  const auto once = [shared = std::make_shared<Then>(std::move(then))](const std::string& failure) {
    if (*shared) std::exchange(*shared, nullptr)(failure);
  };
  return Run(std::move(work), timeout, once, once);
}

bool OffLoop::Run(std::function<void()> work, Duration timeout, Then on_timeout, Then on_end) {
  const uint64_t id = ++next_id_;
  const bool started = workers_.Run(
      [id, work = std::move(work), all = std::weak_ptr(pending_), post = loop_.Poster()] {
        std::string failure;
        try {
          work();
        } catch (const std::exception& error) {
          failure = error.what();
        }
        post([id, all, failure] {
          if (const auto pending = all.lock()) pending->extract(id).mapped().on_end(failure);
        });
      });
  if (!started) return false;

  const auto give_up = [timeout, on_timeout = std::move(on_timeout)] {
    on_timeout("no answer within " + FormatDuration(timeout));
  };
  Pending& pending = pending_->try_emplace(id, loop_, give_up).first->second;
  pending.on_end = std::move(on_end);
  pending.deadline.After(timeout);
  return true;
}

}  // namespace gputally
