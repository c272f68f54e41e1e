#include "supervisor/usage_keeper.h"

#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/log.h"
#include "loop/now.h"
#include "store/reader.h"

namespace gputally {
namespace {

constexpr Duration kPatience = std::chrono::seconds(2);
// Long enough for all GPUs to report, so that they share a transaction.
constexpr Duration kGatherTime = std::chrono::milliseconds(50);
// So seldom does a node that nobody uses write its idle time.
constexpr int kIdleIntervals = 180;

}  // namespace

UsageKeeper::UsageKeeper(EventLoop& loop, Node& node, const Settings& settings, Store* store)
    : loop_(loop),
      node_(node),
      store_(store),
      interval_(settings.collect.interval),
      save_(loop, [this] { Save(); }),
      impatience_(loop, [this] { AnswerWaiters(); }) {
  node_.accounting().StreamBillsTo([this](const Bill& bill) { Take(bill); });
}

void UsageKeeper::Recall(const StoredUsage& stored, std::string directory) {
  directory_ = std::move(directory);
  book_.Recall(stored, Now());
  node_.accounting().SetUsageTotals(stored.totals);
  save_.Within(JobTracker::kPatienceAfterRestart);
}

void UsageKeeper::Take(const Bill& bill) {
  if (!book_.Post(bill) && !std::exchange(overflowing_, true)) {
    log::Warning(
        "the store has long taken no usage; until it does, reports will lack what is used");
  }
  save_.Within(book_.has_usage() ? std::min(kGatherTime, interval_ / 8)
                                 : kIdleIntervals * interval_);
}

void UsageKeeper::Save() {
  book_.Expire(Clock::now());
  if (book_.empty()) return;
  if (store_ == nullptr) return node_.accounting().SetUsageTotals(book_.Take().totals);
  if (directory_.empty() || sent_ > saved_) return;
  UsageBatch batch = book_.Take();
  auto saved = [this, totals = batch.totals, post = loop_.Poster()] {
    post([this, totals] { OnSaved(totals); });
  };
  ++sent_;
  store_->SaveUsage(std::move(batch), std::move(saved));
}

void UsageKeeper::OnSaved(UsageTotals totals) {
  ++saved_;
  overflowing_ = false;
  node_.accounting().SetUsageTotals(std::move(totals));
  AnswerWaiters();
  if (book_.has_usage() || !waiters_.empty()) Save();
}

void UsageKeeper::AfterSaving(std::function<void(bool)> then) {
  Save();
  if (directory_.empty()) return then(false);
  waiters_.push_back({sent_ + (book_.empty() ? 0 : 1), Clock::now() + kPatience, std::move(then)});
  AnswerWaiters();
}

void UsageKeeper::AnswerWaiters() {
  const Time now = Clock::now();
  while (!waiters_.empty()) {
    const bool saved = waiters_.front().batch <= saved_;
    if (!saved && waiters_.front().deadline > now) return impatience_.At(waiters_.front().deadline);
    const std::function<void(bool)> then = std::move(waiters_.front().then);
    waiters_.erase(waiters_.begin());
    then(saved);
  }
}

void UsageKeeper::Read(Reading reading, OnRead then) {
  if (store_ == nullptr || !node_.accounting().enabled()) {
    throw std::runtime_error(store_ == nullptr
                                 ? "no usage is recorded, since state.directory is empty"
                                 : "no usage is recorded, since owners.enabled is false");
  }
  if (directory_.empty())
    throw std::runtime_error("the daemon has not opened its store; see its log");
  AfterSaving([this, reading = std::move(reading), then = std::move(then)](bool saved) {
    const bool started =
        readers_.Run([reading, then, saved, directory = directory_, post = loop_.Poster()] {
          try {
            sqlite::Connection database = OpenBesideWriter(directory);
            post([then, text = reading(database, saved)] { then(true, text); });
          } catch (const sqlite::Error& error) {
            post([then, text = std::string("cannot read the store: ") + error.what()] {
              then(false, text);
            });
          } catch (const std::exception& error) {
            post([then, text = std::string(error.what())] { then(false, text); });
          }
          malloc_trim(0);
        });
    if (!started)
      loop_.Poster()([then] { then(false, "too many reports are being made; try again"); });
  });
}

}  // namespace gputally
