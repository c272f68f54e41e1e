#include "loop/background_writer.h"

#include <utility>

namespace gputally {

BackgroundWriter::BackgroundWriter(EventLoop& loop, Timing timing,
                                   std::function<std::function<void()>()> prepare,
                                   OffLoop::Then on_result)
    : loop_(loop),
      timing_(timing),
      prepare_(std::move(prepare)),
      on_result_(std::move(on_result)),
      retry_(std::chrono::milliseconds(250), timing.slowest_retry),
      thread_(loop, 1, 1),
      start_(loop, [this] { Start(); }),
      reply_deadline_(loop, [this] { Answer(0, ""); }) {}

void BackgroundWriter::Write() {
  ++changes_;
  // During a failure, the retries keep their pace however much changes.
  if (!failing_) start_.Within({});
}

void BackgroundWriter::AfterWriting(OffLoop::Then then) {
  if (current() && waiters_.empty()) return then("");
  waiters_.push_back({changes_, loop_.now() + timing_.reply_timeout, std::move(then)});
  start_.Within({});
  reply_deadline_.Within(timing_.reply_timeout);
}

void BackgroundWriter::Start() {
  if (writing_ || current()) return;
  // A write that found no thread is still to be done, before any other.
  if (!next_) next_ = {std::make_shared<std::function<void()>>(prepare_()), changes_};
  const auto finish = [this, changes = next_->changes](const std::string& failure) {
    Finish(changes, failure);
  };
  writing_ = thread_.Run([work = next_->work] { (*work)(); }, timing_.overdue, on_result_, finish);
  if (!writing_) return Finish(changes_, "cannot start a thread");
  next_.reset();
}

void BackgroundWriter::Finish(uint64_t changes, const std::string& failure) {
  writing_ = false;
  failing_ = !failure.empty();
  if (!failing_) {
    written_ = changes;
    retry_.Reset();
  }
  on_result_(failure);
  Answer(changes, failure);
  if (!current()) start_.Within(failing_ && waiters_.empty() ? retry_.Next() : Duration(0));
}

void BackgroundWriter::Answer(uint64_t changes, const std::string& failure) {
  // A waiter that one of these callbacks adds has a later write to wait for, unless all is written.
  for (size_t earlier = waiters_.size(); !waiters_.empty() && (earlier-- > 0 || current());) {
    const bool reached = waiters_.front().changes <= changes;
    if (!reached && waiters_.front().deadline > loop_.now()) break;
    const OffLoop::Then then = std::move(waiters_.front().then);
    waiters_.pop_front();
    then(reached ? failure : std::string(kNoAnswer));
  }
  if (waiters_.empty()) return reply_deadline_.Cancel();
  reply_deadline_.At(waiters_.front().deadline);
}

}  // namespace gputally
