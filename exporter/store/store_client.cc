#include "store/store_client.h"

#include <malloc.h>

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <utility>

#include "base/log.h"
#include "store/gap_table.h"
#include "store/month_tables.h"
#include "store/reader.h"
#include "store/tables.h"

namespace gputally {
namespace {

constexpr Duration kSaveTimeout = std::chrono::seconds(2);
// A daemon that takes over from another bills nothing until it has the lock.
constexpr Duration kSlowestStoreRetry = std::chrono::seconds(1);
constexpr Duration kReadTimeout = std::chrono::minutes(2);
constexpr char kReaderMetDamage[] = "a reader has met damage";

}  // namespace

StoreClient::StoreClient(EventLoop& loop, Node& node, const Options& options,
                         std::function<void()> on_change)
    : loop_(loop),
      node_(node),
      on_change_(std::move(on_change)),
      retain_(options.store.retain),
      store_(options.store.directory.empty()
                 ? nullptr
                 : std::make_unique<Store>(
                       loop, options.store,
                       BackgroundWriter::Timing{kSaveTimeout, options.timeout, kSlowestStoreRetry},
                       [this](const StoreContents& contents) { OnOpen(contents); },
                       [this](const std::string& failure) { OnResult(failure); },
                       [this](RecordId record) {
                         node_.host().SetRecord(std::move(record));
                         RenewMonths();
                         on_change_();
                       })),
      health_(loop, node, store_.get()),
      usage_(loop, node, options.interval, options.store.calendar, store_.get()),
      counters_(loop, options.store.boot_id),
      readers_(loop, 2, 64),
      remote_reader_(loop, 1, 64),
      receipt_reader_(loop, 1, 64),
      check_(loop, [this, pace = options.check_pace] {
        ExpireNames();
        RenewMonths();
        if (store_) store_->Check();
        check_.After(pace);
      }) {
  check_.After(options.check_pace);
}

void StoreClient::OnOpen(const StoreContents& contents) {
  directory_ = contents.directory;
  health_.Recall(contents);
  other_record_ = contents.other_record;
  if (!other_record_.empty()) log::Warning("{}", other_record_);
  node_.ChangeDevices([this](Devices& devices) { devices.SetRecordUnreadable(other_record_); });
  usage_.Recall(contents);
  node_.accounting().Restore(contents.owner_counters, loop_.now());
  counters_.KeepIn(directory_);
  on_change_();
}

void StoreClient::OnResult(const std::string& failure) {
  const auto before = node_.host().sources().find(Source::kState);
  const bool is_news = before == node_.host().sources().end() || before->second.failure != failure;
  if (node_.host().RecordRead(Source::kState, failure, loop_.moment().wall))
    log::Warning("source {}: {}", NameOf(Source::kState), failure);
  was_replaced_ = failure.ends_with(kStoreWasReplaced);
  if (!is_news) return;
  node_.ChangeDevices([&](Devices& devices) {
    // Once the record has been read, no other failure hides a fault.
    const bool is_unread = directory_.empty() || was_replaced_;
    devices.SetRecordUnreadable(is_unread ? failure : other_record_);
    devices.StopAwaitingRecord();
  });
  on_change_();
}

void StoreClient::AfterSavingEvents(OffLoop::Then then) {
  if (!store_) return then("");
  // The end of one write can release more to write: the record once the store has opened, or the
  // next batch of usage.
  store_->AfterWriting([this, then = std::move(then)](const std::string& failure) {
    failure.empty() ? store_->AfterWriting(then) : then(failure);
  });
}

void StoreClient::AfterSavingEventsPatiently(OffLoop::Then then, int tries) {
  AfterSavingEvents([this, then = std::move(then), tries](const std::string& failure) {
    if (failure != BackgroundWriter::kNoAnswer || tries <= 1) return then(failure);
    AfterSavingEventsPatiently(then, tries - 1);
  });
}

void StoreClient::AfterSavingUsage(OffLoop::Then then) {
  health_.SaveExactly();
  usage_.Commit();
  AfterSavingEvents(std::move(then));
}

void StoreClient::ForgetUser(const std::string& user, OffLoop::Then then) {
  node_.ForgetUser(user);
  health_.ForgetUser(user);
  usage_.ForgetUser(user);
  SaveAndErase(user, std::move(then));
}

void StoreClient::ExpireNames() {
  if (retain_ == Duration(0) || (store_ && directory_.empty())) return;
  const WallTime before = node_.accounting().DateAtAge(retain_, loop_.moment().wall);
  node_.ForgetOwnersBefore(before);
  health_.ForgetBefore(before);
  if (!usage_.ExpireTotals(before)) return;
  SaveAndErase("", [](const std::string& failure) {
    if (!failure.empty())
      log::Warning("remnants of names that have expired may be left in the store: {}", failure);
  });
}

void StoreClient::RenewMonths() {
  const std::optional<RecordId>& record = node_.host().record();
  if (!record || !node_.accounting().enabled() || is_reading_months_) return;
  if (record->id == record_with_months_) return usage_.ShowMonths();
  is_reading_months_ = true;
  const auto read = std::make_shared<std::pair<MonthLines, std::vector<Gap>>>();
  Read(
      [read](sqlite::Connection& database) {
        *read = {SelectLines(database), SelectGaps(database, {WallTime(), WallTime::max()})};
      },
      [this, read, id = record->id](const std::string& failure) {
        is_reading_months_ = false;
        if (!failure.empty()) return log::Debug("cannot read the month totals: {}", failure);
        record_with_months_ = id;
        usage_.SetMonths(id, read->first, read->second);
        RenewMonths();
        on_change_();
      });
}

void StoreClient::SaveAndErase(const std::string& user, OffLoop::Then then) {
  usage_.Commit();
  AfterSavingEventsPatiently([this, user, then = std::move(then)](const std::string& failure) {
    if (!store_ || !failure.empty()) return then(failure);
    store_->Erase(user, then);
  });
}

std::string StoreClient::WhyNotOpen() const {
  if (!store_) return "nothing is stored, since state.directory is empty";
  return directory_.empty() ? "the daemon has not opened its store; see its log" : "";
}

std::string StoreClient::WhyNoRecord() const {
  if (!store_) return "no usage is recorded, since state.directory is empty";
  if (!node_.accounting().enabled()) return "no usage is recorded, since owners.enabled is false";
  return WhyNotOpen();
}

void StoreClient::Read(const std::function<void(sqlite::Connection&)>& reading,
                       const OffLoop::Then& then, Lane lane) {
  TryToRead(
      reading, /*is_last_try=*/false,
      [this, reading, then, lane](const std::string& failure) {
        if (failure != kReaderMetDamage) return then(failure);
        store_->Verify();
        AfterSavingEventsPatiently([this, reading, then, lane](const std::string& unsaved) {
          if (unsaved == BackgroundWriter::kNoAnswer)
            return then("the store is damaged, and is being salvaged; try again in a minute");
          TryToRead(reading, /*is_last_try=*/true, then, lane);
        });
      },
      lane);
}

void StoreClient::TryToRead(const std::function<void(sqlite::Connection&)>& reading,
                            bool is_last_try, const OffLoop::Then& then, Lane lane) {
  const auto read = [reading, is_last_try, directory = directory_,
                     writer = store_ ? store_->writer_state() : nullptr] {
    try {
      ReadInDaemon(directory, *writer, /*salvage=*/is_last_try, reading);
    } catch (const sqlite::Damaged& damage) {
      throw std::runtime_error(is_last_try ? std::string("the store is damaged: ") + damage.what()
                                           : kReaderMetDamage);
    } catch (const sqlite::Error& error) {
      throw std::runtime_error(std::string("cannot read the store: ") + error.what());
    }
    malloc_trim(0);
  };
  std::string refusal = WhyNotOpen();
  OffLoop& remote = lane == Lane::kRemote ? remote_reader_ : receipt_reader_;
  OffLoop& readers = lane == Lane::kLocal ? readers_ : remote;
  if (refusal.empty() && !readers.Run(read, kReadTimeout, then))
    refusal = "too many reports are being made; try again";
  if (!refusal.empty()) loop_.Poster()([then, refusal] { then(refusal); });
}

bool StoreClient::RefusesWrites() const {
  return !directory_.empty() && store_->failing() && !was_replaced_;
}

void StoreClient::ReadWithUnsaved(std::function<void(sqlite::Connection&, bool)> reading,
                                  const OffLoop::Then& then, Lane lane) {
  std::shared_ptr<UnsavedChanges> unsaved;
  if (RefusesWrites()) {
    unsaved = std::make_shared<UnsavedChanges>(store_->UnsavedUsage(usage_.Unsent()));
    unsaved->events.assign(recent_events().begin(), recent_events().end());
  }
  Read(
      [reading = std::move(reading), unsaved](sqlite::Connection& database) {
        std::optional<sqlite::Connection> copy;
        if (unsaved) copy = CopyWith(database, *unsaved);
        reading(copy ? *copy : database, copy.has_value());
      },
      then, lane);
}

void StoreClient::ShutDown(Time deadline) {
  check_.Cancel();
  node_.accounting().Flush();
  const auto failure = std::make_shared<std::optional<std::string>>();
  AfterSavingUsage([failure](const std::string& why) { *failure = why; });
  loop_.RunUntil([&] { return !counters_.busy(); }, deadline);
  if (!counters_.busy()) counters_.WriteThen(node_.accounting().books(), [] {});
  loop_.RunUntil([&] { return failure->has_value() && !counters_.busy(); }, deadline);
  if (!store_) return;
  if (*failure != "") return log::Warning("the store has not taken the latest usage and events");

  failure->reset();
  store_->Close();
  store_->AfterWriting([failure](const std::string& why) { *failure = why; });
  loop_.RunUntil([&] { return failure->has_value(); }, deadline);
}

}  // namespace gputally
