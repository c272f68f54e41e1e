#include "store/owner_counter_file.h"

#include <unistd.h>

#include <stdexcept>
#include <utility>

#include "base/gzip.h"

namespace gputally {

void OwnerCounterFile::WriteThen(const Ledger::Books& books, EventLoop::Task then) {
  if (path_.empty() || abandoned_) return then();
  std::string text = EncodeCounters(books, boot_id_);
  if (text == written_) return then();
  written_ = text;
  then_ = std::move(then);
  abandoned_ = std::make_shared<std::atomic<bool>>(false);

  auto write = [abandoned = abandoned_, path = path_, text = std::move(text)] {
    if (OverwriteGzipFile(path, text, 0600) && !*abandoned) return;
    unlink(path.c_str());
    throw std::runtime_error("the counters were not written");
  };
  const auto on_end = [this](const std::string& failure) {
    if (!failure.empty()) written_.clear();
    abandoned_.reset();
    Finish();
  };
  if (threads_.Run(
          std::move(write), kWriteTimeout, [this](const std::string&) { GiveUp(); }, on_end))
    return;
  GiveUp();
  abandoned_.reset();
}

void OwnerCounterFile::GiveUp() {
  *abandoned_ = true;
  written_.clear();
  // A blocked disk holds up the removal too, but then it also keeps this process from ending.
  const auto remove = [path = path_] { unlink(path.c_str()); };
  if (!threads_.Run(remove, kWriteTimeout, [](const std::string&) {})) remove();
  Finish();
}

void OwnerCounterFile::Finish() {
  if (then_) std::exchange(then_, nullptr)();
}

}  // namespace gputally
