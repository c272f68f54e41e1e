#include "store/store.h"

#include <pthread.h>

#include <utility>

#include "base/log.h"

namespace gputally {
namespace {

// Xids may fill this much. Other events have as much again, so that no flood crowds out a fault.
constexpr size_t kMaxQueuedBytes = 4U << 20U;

size_t BytesOf(const Event& event) {
  size_t bytes = sizeof(event) + event.uuid.size() + event.text.size();
  for (const Owner& owner : event.owners) {
    bytes += sizeof(owner);
    for (const OwnerLabel& label : kOwnerLabels) bytes += (owner.*label.part).size();
  }
  return bytes;
}

// A callback for any thread, which calls the listener on the loop if that still exists.
template <typename Value>
std::function<void(Value)> OnLoop(EventLoop& loop,
                                  const std::shared_ptr<std::function<void(Value)>>& listener) {
  return [weak = std::weak_ptr(listener), post = loop.Poster()](const Value& value) {
    post([weak, value] {
      if (const auto call = weak.lock(); call && *call) (*call)(value);
    });
  };
}

}  // namespace

Store::Store(EventLoop& loop, StoreOptions options, BackgroundWriter::Timing timing,
             std::function<void(StoreContents)> on_open, OffLoop::Then on_result,
             std::function<void(RecordId)> on_record)
    : loop_(loop),
      on_result_(std::move(on_result)),
      on_open_(std::make_shared<std::function<void(StoreContents)>>(
          [this, on_open = std::move(on_open)](StoreContents contents) {
            if (contents.recovered)
              unwritten_batches_[writer_->first_batch_id()] = *contents.recovered;
            on_open(std::move(contents));
          })),
      on_record_(std::make_shared<std::function<void(RecordId)>>(std::move(on_record))),
      writer_(std::make_shared<Writer>(std::move(options), OnLoop(loop, on_open_),
                                       OnLoop(loop, on_record_))),
      last_batch_id_(writer_->first_batch_id()),
      background_(
          loop, timing, [this] { return NextWrite(); },
          [this](const std::string& failure) { OnResult(failure); }) {
  Check();
}

void Store::Save(std::optional<HealthRecord> record, std::vector<Event> events) {
  if (record) queued_.record = std::move(record);
  // The first events of a flood tell its cause, so it is the later ones that are dropped.
  for (Event& event : events) {
    const size_t bytes = BytesOf(event);
    const bool is_xid =
        event.kind == NameOf(EventKind::kXid) || event.kind == NameOf(EventKind::kSxid);
    if (queued_bytes_ + sent_bytes_ + bytes > (is_xid ? 1 : 2) * kMaxQueuedBytes) {
      ++dropped_events_;
      continue;
    }
    queued_bytes_ += bytes;
    queued_.events.push_back(std::move(event));
  }
  background_.Write();
}

void Store::SaveUsage(UsageWrite usage, EventLoop::Task done) {
  ++last_batch_id_;
  if (!usage.pending) unwritten_batches_[last_batch_id_] = usage.batch;
  queued_.usage = std::move(usage);
  on_usage_written_ = std::move(done);
  background_.Write();
}

void Store::Check() {
  queued_.check = true;
  background_.Write();
}

void Store::Verify() {
  queued_.verify = true;
  background_.Write();
}

void Store::Erase(std::string user, OffLoop::Then then) {
  // `on_open_` only tells whether this object still exists.
  erasures_.push_back({std::move(user), [alive = std::weak_ptr(on_open_), post = loop_.Poster(),
                                         then = std::move(then)](const std::string& failure) {
                         post([alive, then, failure] {
                           if (!alive.expired()) then(failure);
                         });
                       }});
  background_.Write();
}

UnsavedChanges Store::UnsavedUsage(UsageBatch unsent) const {
  UnsavedChanges unsaved{writer_->first_batch_id(), unwritten_batches_};
  unsaved.batches[last_batch_id_ + 1] = std::move(unsent);
  return unsaved;
}

void Store::Close() {
  closing_ = true;
  background_.Write();
}

std::function<void()> Store::NextWrite() {
  sent_bytes_ += std::exchange(queued_bytes_, 0);
  return [writer = writer_, changes = std::exchange(queued_, {}), now = loop_.moment(),
          erasures = std::exchange(erasures_, {}), closing = closing_]() mutable {
    pthread_setname_np(pthread_self(), "store");
    try {
      writer->Write(std::move(changes), now);
    } catch (const std::runtime_error& error) {
      for (const Erasure& erasure : erasures) erasure.then(error.what());
      throw;
    }
    for (const Erasure& erasure : erasures) {
      try {
        writer->Erase(erasure.user);
        erasure.then("");
      } catch (const std::runtime_error& error) {
        erasure.then(error.what());
      }
    }
    if (closing) writer->Close();
  };
}

void Store::OnResult(const std::string& failure) {
  if (dropped_events_ > 0 && (failure.empty() || closing_ || drop_log_.Allows(loop_.now()))) {
    log::Warning("{} event(s) were dropped: the store did not take them",
                 std::exchange(dropped_events_, 0));
  }
  if (failure.empty()) {
    sent_bytes_ = 0;
    if (!queued_.usage) unwritten_batches_.clear();
    if (on_usage_written_ && !queued_.usage) std::exchange(on_usage_written_, nullptr)();
  }
  on_result_(failure);
}

}  // namespace gputally
