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

void UsageKeeper::Recall(const StoreContents& contents) {
  directory_ = contents.directory;
  if (contents.taken_over) book_ = {};
  book_.Recall(contents.usage, Now());
  node_.accounting().SetUsageTotals(contents.usage.totals);
  save_.Within(JobTracker::kPatienceAfterRestart);
}

void UsageKeeper::Take(const Bill& bill) {
  if (!book_.Post(bill) && !std::exchange(overflowing_, true)) {
    log::Warning(
        "the store has long taken no usage; until it does, reports will lack what is used");
  }
  for (const Gpu& gpu : node_.devices().gpus()) {
    if (!gpu.up())
      book_.NoteUnwatched({gpu.number, gpu.identity.uuid, gpu.identity.name}, bill.end);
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

std::string UsageKeeper::WhyNoRecord() const {
  if (store_ == nullptr) return "no usage is recorded, since state.directory is empty";
  if (!node_.accounting().enabled()) return "no usage is recorded, since owners.enabled is false";
  return directory_.empty() ? "the daemon has not opened its store; see its log" : "";
}

void UsageKeeper::Read(std::function<void(sqlite::Connection&)> reading,
                       const std::function<void(const std::string&)>& then) {
  const auto answer = [then, post = loop_.Poster()](const std::string& failure) {
    post([then, failure] { then(failure); });
  };
  if (const std::string why = WhyNoRecord(); !why.empty()) return answer(why);
  const bool started = readers_.Run([reading = std::move(reading), answer, directory = directory_] {
    try {
      sqlite::Connection database = OpenBesideWriter(directory);
      reading(database);
      answer("");
    } catch (const sqlite::Error& error) {
      answer(std::string("cannot read the store: ") + error.what());
    } catch (const std::exception& error) {
      answer(error.what());
    }
    malloc_trim(0);
  });
  if (!started) answer("too many reports are being made; try again");
}

}  // namespace gputally
