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
// A draft is written at every interval, and synced and committed this often. The kernel would write
// it out every 30 s in any case.
constexpr int kSyncIntervals = 6;
constexpr Duration kLongestUnsynced = std::chrono::seconds(30);
constexpr int kCommitIntervals = 60;
constexpr Duration kLongestDraft = std::chrono::minutes(5);
constexpr size_t kMaxDraftRows = UsageBook::kMaxRows / 10;

}  // namespace

UsageKeeper::UsageKeeper(EventLoop& loop, Node& node, const Settings& settings, Store* store)
    : loop_(loop),
      node_(node),
      store_(store),
      interval_(settings.collect.interval),
      sync_pace_(std::min(kSyncIntervals * interval_, kLongestUnsynced)),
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
  save_again_ = saving_;
  if (directory_.empty() || saving_) return;
  const Durability durability = ChooseDurability();
  const bool commits = durability == Durability::kCommitted;
  UsageBatch batch = commits ? book_.Take() : book_.Peek();
  // A counter may show only what a power cut cannot take back.
  auto totals = durability == Durability::kDraft ? std::nullopt : std::optional(batch.totals);
  auto saved = [this, totals = std::move(totals), post = loop_.Poster()](bool written) {
    post([this, totals, written] { written ? OnSaved(totals) : OnDraftFailed(); });
  };
  saving_ = true;
  if (commits) {
    ++sent_;
  } else {
    save_.Within(sync_pace_);  // Bills may cease, as in a pause.
  }
  store_->SaveUsage(std::move(batch), durability, std::move(saved));
}

Durability UsageKeeper::ChooseDurability() {
  const Time now = Clock::now();
  if (!commit_due_) commit_due_ = now + std::min(kCommitIntervals * interval_, kLongestDraft);
  const bool commits = now >= commit_due_ || !book_.has_usage() || book_.rows() > kMaxDraftRows;
  if (!commits && now + interval_ / 2 < sync_due_) return Durability::kDraft;
  sync_due_ = now + sync_pace_;
  if (!commits) return Durability::kSyncedDraft;
  commit_due_.reset();
  return Durability::kCommitted;
}

void UsageKeeper::OnSaved(std::optional<UsageTotals> totals) {
  saving_ = false;
  committed_ = sent_;
  overflowing_ = false;
  if (totals) node_.accounting().SetUsageTotals(std::move(*totals));
  AnswerWaiters();
  if (!waiters_.empty() || (save_again_ && book_.has_usage())) Save();
}

void UsageKeeper::OnDraftFailed() {
  saving_ = false;
  commit_due_ = Clock::now();
  Save();
}

void UsageKeeper::AfterSaving(std::function<void(bool)> then) {
  if (directory_.empty()) {
    Save();
    return then(false);
  }
  book_.Expire(Clock::now());
  if (!book_.empty()) commit_due_ = Clock::now();
  waiters_.push_back({sent_ + (book_.empty() ? 0 : 1), Clock::now() + kPatience, std::move(then)});
  Save();
  AnswerWaiters();
}

void UsageKeeper::AnswerWaiters() {
  const Time now = Clock::now();
  while (!waiters_.empty()) {
    const bool saved = waiters_.front().batch <= committed_;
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
