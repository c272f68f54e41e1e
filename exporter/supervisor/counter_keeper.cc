#include "supervisor/counter_keeper.h"

#include <unistd.h>

#include <atomic>
#include <utility>

#include "supervisor/counter_file.h"

namespace gputally {

struct CounterKeeper::Attempt {
  std::atomic<bool> abandoned = false;
};

CounterKeeper::CounterKeeper(EventLoop& loop, std::string boot_id, Duration patience)
    : loop_(loop),
      boot_id_(std::move(boot_id)),
      patience_(patience),
      impatience_(loop, [this] { GiveUp(); }) {}

void CounterKeeper::KeepIn(const std::string& directory) {
  path_ = CounterFileIn(directory);
  file_ = std::make_shared<MappedFile>(path_, 0600);
}

void CounterKeeper::Secure(const Ledger::Books& books, EventLoop::Task then) {
  if (path_.empty() || attempt_) return then();
  std::string text = EncodeCounters(books, boot_id_);
  if (text == written_) return then();
  written_ = text;
  then_ = std::move(then);
  attempt_ = std::make_shared<Attempt>();
  impatience_.After(patience_);
  const bool started = workers_.Run([this, attempt = attempt_, path = path_, file = file_,
                                     text = std::move(text), post = loop_.Poster()] {
    const bool stands = file->Write(text) && !attempt->abandoned;
    if (!stands) unlink(path.c_str());
    post([this, stands] {
      if (!stands) written_.clear();
      attempt_.reset();
      Finish();
    });
  });
  if (started) return;
  GiveUp();
  attempt_.reset();
}

void CounterKeeper::GiveUp() {
  attempt_->abandoned = true;
  written_.clear();
  // A blocked disk holds up the removal too, but then it also keeps this process from ending.
  if (!workers_.Run([path = path_] { unlink(path.c_str()); })) unlink(path_.c_str());
  Finish();
}

void CounterKeeper::Finish() {
  impatience_.Cancel();
  if (then_) std::exchange(then_, nullptr)();
}

}  // namespace gputally
