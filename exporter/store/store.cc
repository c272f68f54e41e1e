#include "store/store.h"

#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <future>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "base/log.h"
#include "base/signals_blocked.h"
#include "store/hourly_count.h"
#include "store/writer.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxQueuedBytes = 4U << 20U;
constexpr size_t kMaxRequests = 256;
constexpr Duration kFirstRetry = 250ms;
constexpr Duration kSlowestRetry = 10s;
constexpr Duration kIdleSync = 1h;  // Drops the records that have grown too old.
constexpr Duration kPatienceAtClose = 1s;

size_t BytesOf(const Event& event) {
  size_t bytes = sizeof(event) + event.uuid.size() + event.text.size();
  for (const Owner& owner : event.owners) {
    bytes += sizeof(owner);
    for (const OwnerLabel& label : kOwnerLabels) bytes += (owner.*label.part).size();
  }
  return bytes;
}

Moment Now() {
  return {Clock::now(), std::chrono::floor<Duration>(std::chrono::system_clock::now())};
}

}  // namespace

// The queue between the callers and the thread. The thread shares it, since a blocked disk can keep
// the thread beyond the store's life.
class Store::Worker : public std::enable_shared_from_this<Worker> {
 public:
  // Is answered after the next Sync, with the failure if there is one, and the events if asked for.
  struct Request {
    std::optional<EventQuery> query;
    std::function<void(std::string, std::optional<std::vector<Event>>)> answer;
  };

  Worker(StoreOptions options, std::function<void(StoreContents)> on_open)
      : options_(std::move(options)), on_open_(std::move(on_open)) {}

  void Save(std::optional<HealthRecord> record, std::vector<Event> events) {
    const std::scoped_lock lock(mutex_);
    if (record) record_ = std::move(record);
    // The first events of a flood tell its cause, so it is the later ones that are dropped.
    for (Event& event : events) {
      const size_t bytes = BytesOf(event);
      if (queued_bytes_ + unwritten_bytes_ + bytes > kMaxQueuedBytes) {
        dropped_.Add(1);
        continue;
      }
      queued_bytes_ += bytes;
      events_.push_back(std::move(event));
    }
    Wake();
  }

  void SaveUsage(UsageBatch batch, Durability durability, std::function<void(bool)> done) {
    const std::scoped_lock lock(mutex_);
    batch_ = std::move(batch);
    durability_ = durability;
    on_batch_done_ = std::move(done);
    Wake();
  }

  void Ask(Request request) {
    std::unique_lock lock(mutex_);
    std::string refusal = closing_ ? "the store is closed" : Wake();
    if (refusal.empty() && requests_.size() >= kMaxRequests) refusal = "the disk does not answer";
    if (refusal.empty()) return requests_.push_back(std::move(request));
    lock.unlock();
    request.answer(std::move(refusal), std::nullopt);
  }

  void Close() {
    std::unique_lock lock(mutex_);
    closing_ = true;
    changed_.notify_all();
    changed_.wait_for(lock, kPatienceAtClose, [this] { return !running_; });
    lock.unlock();
    const std::scoped_lock callback_lock(callback_mutex_);
    abandoned_ = true;
  }

 private:
  // Wakes or starts the thread, with mutex_ held. Returns why it cannot, or nothing.
  std::string Wake() {
    changed_.notify_all();
    if (running_) return "";
    try {
      const SignalsBlocked blocked;
      std::thread(&Worker::Run, shared_from_this()).detach();
    } catch (const std::system_error& error) {
      return "cannot start a thread for the store: " + error.code().message();
    }
    running_ = true;
    return "";
  }

  void Run() {
    pthread_setname_np(pthread_self(), "store");
    Serve();
    const std::scoped_lock lock(mutex_);
    running_ = false;
    changed_.notify_all();
  }

  void Serve() {
    Writer writer(options_, [this](StoreContents contents) {
      CallBack([&] { on_open_(std::move(contents)); });
    });
    Duration retry = kFirstRetry;
    while (SyncAndAnswer(writer)) {
      // During a failure, the retries keep their pace however much is saved.
      const bool failing = !writer.failure().empty();
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, failing ? retry : kIdleSync, [&] {
        return closing_ || !requests_.empty() ||
               (!failing && (record_ || batch_ || !events_.empty()));
      });
      retry = failing ? std::min(2 * retry, kSlowestRetry) : kFirstRetry;
    }
  }

  // False after the last time.
  bool SyncAndAnswer(Writer& writer) {
    std::unique_lock lock(mutex_);
    const bool is_last = closing_;
    const std::vector<Request> requests = std::exchange(requests_, {});
    const bool only_draft = batch_ && durability_ != Durability::kCommitted && !record_ &&
                            events_.empty() && requests.empty();
    writer.Add(std::exchange(record_, {}), std::exchange(events_, {}));
    if (batch_) writer.Add(*std::exchange(batch_, {}), durability_);
    const bool had_batch = writer.has_unwritten_batch();
    unwritten_bytes_ += std::exchange(queued_bytes_, 0);
    lock.unlock();

    const Moment now = Now();
    const bool was_failing = !writer.failure().empty();
    writer.Sync(now, only_draft);
    const bool recovered = was_failing && writer.failure().empty();

    lock.lock();
    if (writer.unwritten_events() == 0) unwritten_bytes_ = 0;
    if (is_last) dropped_.Add(static_cast<int64_t>(writer.unwritten_events()));
    const int64_t dropped = is_last || recovered ? dropped_.Take() : dropped_.TakeIfDue(now.steady);
    const bool batch_done = had_batch && !writer.has_unwritten_batch();
    const auto done = batch_done ? std::exchange(on_batch_done_, {}) : nullptr;
    lock.unlock();
    if (done) CallBack([&] { done(!writer.dropped_draft()); });
    if (dropped > 0) log::Warning("{} event(s) were dropped: the store did not take them", dropped);

    for (const Request& request : requests) {
      auto events = request.query ? writer.Events(*request.query) : std::nullopt;
      CallBack([&] { request.answer(writer.failure(), std::move(events)); });
    }
    return !is_last;
  }

  // What a callback refers to may be gone once the store is.
  void CallBack(const std::function<void()>& call) {
    const std::scoped_lock lock(callback_mutex_);
    if (!abandoned_) call();
  }

  const StoreOptions options_;
  const std::function<void(StoreContents)> on_open_;

  std::mutex callback_mutex_;
  bool abandoned_ = false;

  std::mutex mutex_;  // For all below. Never held during a callback or a use of the disk.
  std::condition_variable changed_;
  std::optional<HealthRecord> record_;
  std::vector<Event> events_;
  std::optional<UsageBatch> batch_;
  Durability durability_{};  // Of batch_.
  std::function<void(bool)> on_batch_done_;
  size_t queued_bytes_ = 0;     // Of events_.
  size_t unwritten_bytes_ = 0;  // Of the events that the writer holds.
  HourlyCount dropped_;
  std::vector<Request> requests_;
  bool running_ = false;
  bool closing_ = false;
};

Store::Store(StoreOptions options, std::function<void(StoreContents)> on_open)
    : worker_(std::make_shared<Worker>(std::move(options), std::move(on_open))) {
  worker_->Save(std::nullopt, {});  // Starts the thread.
}

Store::~Store() { worker_->Close(); }

void Store::Save(std::optional<HealthRecord> record, std::vector<Event> events) {
  worker_->Save(std::move(record), std::move(events));
}

void Store::SaveUsage(UsageBatch batch, Durability durability, std::function<void(bool)> done) {
  worker_->SaveUsage(std::move(batch), durability, std::move(done));
}

void Store::Flush(std::function<void(std::string failure)> done) {
  worker_->Ask({.answer = [done = std::move(done)](std::string failure, const auto&) {
    done(std::move(failure));
  }});
}

void Store::Events(EventQuery query, std::function<void(std::optional<std::vector<Event>>)> done) {
  worker_->Ask({std::move(query),
                [done = std::move(done)](const auto&, auto events) { done(std::move(events)); }});
}

std::function<void()> Store::Check() const {
  return [worker = worker_] {
    auto promise = std::make_shared<std::promise<std::string>>();
    std::future<std::string> answer = promise->get_future();
    // The request alone owns the promise, so the wait also ends if the request is dropped.
    worker->Ask({.answer = [promise = std::move(promise)](std::string failure, const auto&) {
      promise->set_value(std::move(failure));
    }});
    std::string failure;
    try {
      failure = answer.get();
    } catch (const std::future_error&) {
      failure = "the store is closed";
    }
    if (!failure.empty()) throw std::runtime_error(failure);
  };
}

}  // namespace gputally
