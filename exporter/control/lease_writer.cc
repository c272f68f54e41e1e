#include "control/lease_writer.h"

#include <chrono>

#include "base/log.h"

namespace gputally {
namespace {

constexpr Duration kRetry = std::chrono::seconds(1);
constexpr Duration kPatience = std::chrono::seconds(1);

}  // namespace

LeaseWriter::LeaseWriter(EventLoop& loop, std::string path,
                         std::function<std::optional<LeaseRecords>()> records)
    : loop_(loop),
      path_(std::move(path)),
      records_(std::move(records)),
      start_(loop, [this] { Start(); }),
      impatience_(loop, [this] { Release(changes_); }) {}

void LeaseWriter::Write() {
  ++changes_;
  start_.Within({});
}

void LeaseWriter::AfterWriting(EventLoop::Task then) {
  if (current()) return then();
  waiting_.emplace_back(changes_, std::move(then));
  start_.Within({});
  impatience_.Within(kPatience);
}

void LeaseWriter::Start() {
  if (writing_ || current()) return;
  std::optional<LeaseRecords> latest = records_();
  if (!latest) return Finish(changes_, path_ + ": the socket beside it is not ours");
  writing_ = worker_.Run([this, path = path_, records = std::move(*latest), changes = changes_,
                          post = loop_.Poster()] {
    std::string failure;
    try {
      SaveLeases(path, records);
    } catch (const std::exception& error) {
      failure = error.what();
    }
    post([this, changes, failure] { Finish(changes, failure); });
  });
  if (!writing_) Finish(changes_, path_ + ": no thread can be started");
}

void LeaseWriter::Finish(uint64_t changes, const std::string& failure) {
  writing_ = false;
  if (failure.empty()) written_ = changes;
  if (failing_ == failure.empty()) {
    failing_ = !failing_;
    if (failing_) {
      log::Error("leases will not survive a restart: cannot write {}; trying again", failure);
    } else {
      log::Info("{} is written again", path_);
    }
  }
  if (!current()) start_.Within(changes == changes_ ? kRetry : Duration(0));
  Release(changes);
}

void LeaseWriter::Release(uint64_t changes) {
  while (!waiting_.empty() && waiting_.front().first <= changes) {
    const EventLoop::Task then = std::move(waiting_.front().second);
    waiting_.pop_front();
    then();
  }
  if (waiting_.empty()) impatience_.Cancel();
}

}  // namespace gputally
