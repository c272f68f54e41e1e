#pragma once

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/log_throttle.h"
#include "base/workers.h"
#include "model/time.h"

namespace gputally {

struct LookUpPolicy {
  static constexpr Duration kForEver = std::chrono::years(10);

  std::string subject;  // What a key is, for the log: "uid".
  size_t max_keys = 0;
  int max_threads = 1;
  // A look-up is waited for until it is this old. A slower answer serves a later call.
  Duration wait_limit{0};
  // If false, only a key's first look-up is waited for.
  bool wait_every_time = true;
  // What was found is looked up again when it is asked for after this long.
  Duration refresh{0};
  // The same for what was not found. The time doubles with each failure, up to max_retry.
  Duration retry{0};
  Duration max_retry{0};
  // A key that nobody has asked for in this long may be forgotten.
  Duration retain = kForEver;
};

// A bounded cache for look-ups that can block for ever, such as a read of /proc or a query of a
// directory service. They run in the background. One that hangs costs one thread: its key keeps
// the last known value and is not looked up again meanwhile. Thread-safe.
template <typename Key, typename Value>
class LookUpCache {
 public:
  // Shows callers a value before the look-up has ended, in case the rest of it hangs.
  using Publish = std::function<void(const Value&)>;
  // Updates `value`, which is the last one known, and returns whether it found what it looked for.
  // It may outlive the cache, so it must own all that it uses.
  using LookUp = std::function<bool(const Key& key, Value& value, const Publish& publish)>;

  struct Answer {
    Value value{};
    bool answered = false;  // Some look-up of this key has ended.
    bool pending = false;   // A look-up has yet to end, so the value may be out of date.
  };

  LookUpCache(LookUpPolicy policy, LookUp look_up)
      : workers_(policy.max_threads, 1),
        state_(std::make_shared<State>(std::move(policy), std::move(look_up))) {}

  // Starts the look-ups that are due and waits for them, but not past the deadline. Returns one
  // answer for each key, in order.
  std::vector<Answer> Get(std::span<const Key> keys, Time deadline = Time::max()) {
    if (keys.empty()) return {};
    return state_->Get(keys, deadline, workers_);
  }

  // The last known value, with no look-up.
  Value Peek(const Key& key) const { return state_->Peek(key); }

  size_t size() const { return state_->size(); }

 private:
  class State;

  Workers workers_;
  std::shared_ptr<State> state_;  // Shared with the threads, which are never joined.
};

template <typename Key, typename Value>
class LookUpCache<Key, Value>::State : public std::enable_shared_from_this<State> {
 public:
  State(LookUpPolicy policy, LookUp look_up)
      : policy_(std::move(policy)), look_up_(std::move(look_up)) {}

  std::vector<Answer> Get(std::span<const Key> keys, Time deadline, Workers& workers) {
    const auto call = std::make_shared<Call>();
    Lock lock(mutex_);
    Time now = Clock::now();
    const std::vector<std::shared_ptr<Entry>> entries = Find(keys, now);
    const Time asked = now;
    for (const std::shared_ptr<Entry>& entry : entries) {
      if (entry) Ask(entry, call, now);
    }
    deadline = std::min(deadline, call->deadline);
    while (true) {
      if (!queue_.empty() && now >= stalled_at_) AddThread(workers, now, lock);
      if (call->remaining == 0 || now >= deadline) break;
      call->done.wait_until(lock, std::min<Time>(deadline, now + kStall),
                            [&] { return call->remaining == 0; });
      now = Clock::now();
    }

    std::vector<Answer> answers;
    answers.reserve(entries.size());
    for (const std::shared_ptr<Entry>& entry : entries) {
      if (entry) std::erase(entry->calls, call);
      answers.push_back(entry ? entry->answer : Answer());
      // Another caller may have queued the key again since the look-up that this one waited for.
      if (entry && entry->finished > asked) answers.back().pending = false;
    }
    return answers;
  }

  Value Peek(const Key& key) {
    const Lock lock(mutex_);
    const auto known = entries_.find(key);
    return known == entries_.end() ? Value() : known->second->answer.value;
  }

  size_t size() {
    const Lock lock(mutex_);
    return entries_.size();
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  // One thread serves the queue, so a call costs one wake-up however many keys it has. When the
  // queue has not moved for this long, another thread joins in.
  static constexpr Duration kStall = std::chrono::milliseconds(10);
  // A look-up that has taken this long is logged.
  static constexpr Duration kHang = std::chrono::seconds(30);

  // One call of Get, which sleeps until its last look-up has ended.
  struct Call {
    std::condition_variable done;
    size_t remaining = 0;
    Time deadline;
  };

  struct Entry {
    Key key;
    Answer answer;
    Time used;
    Time queued;
    Time finished;
    Time due;
    Duration back_off{0};
    std::vector<std::shared_ptr<Call>> calls;
  };

  // Null for a key that there is no room for.
  std::vector<std::shared_ptr<Entry>> Find(std::span<const Key> keys, Time now) {
    std::vector<std::shared_ptr<Entry>> found(keys.size());
    for (size_t i = 0; i < keys.size(); ++i) {
      const auto known = entries_.find(keys[i]);
      if (known == entries_.end()) continue;
      found[i] = known->second;
      found[i]->used = now;
    }
    if (now - swept_ >= policy_.retain) {
      swept_ = now;
      ForgetUnusedSince(now - policy_.retain);
    }
    bool made_room = false;
    for (size_t i = 0; i < keys.size(); ++i) {
      if (found[i]) continue;
      if (IsFull() && !std::exchange(made_room, true)) MakeRoom(now);
      if (IsFull() && !entries_.contains(keys[i])) continue;
      std::shared_ptr<Entry>& entry = entries_[keys[i]];
      if (!entry) entry = std::make_shared<Entry>(Entry{.key = keys[i], .used = now});
      found[i] = entry;
    }
    return found;
  }

  bool IsFull() const { return entries_.size() >= policy_.max_keys; }

  // Forgets half of the keys at once, so that it is seldom needed.
  void MakeRoom(Time now) {
    full_.Warning(now,
                  "look-ups by {} have reached their limit of {} keys; the least recently used are "
                  "forgotten, and more than that at once get no answer",
                  policy_.subject, policy_.max_keys);
    std::vector<Time> times;
    times.reserve(entries_.size());
    for (const auto& [key, entry] : entries_) times.push_back(entry->used);
    const auto middle = times.begin() + std::ssize(times) / 2;
    std::ranges::nth_element(times, middle);
    ForgetUnusedSince(std::min(now, *middle + Clock::duration(1)));
  }

  // Pending keys stay, or a look-up that hangs would be started again.
  void ForgetUnusedSince(Time cutoff) {
    std::erase_if(entries_, [&](const auto& item) {
      return !item.second->answer.pending && item.second->used < cutoff;
    });
  }

  // Queues the key's look-up if that is due, and has the call wait for it if that is worthwhile.
  void Ask(const std::shared_ptr<Entry>& entry, const std::shared_ptr<Call>& call, Time now) {
    if (!entry->answer.pending) {
      if (now < entry->due) return;
      queue_.push_back(entry);
      entry->answer.pending = true;
      entry->queued = now;
    }
    if (now - entry->queued >= kHang) {
      hang_.Warning(now, "the look-up of {} {} hangs; the last known answer is used",
                    policy_.subject, entry->key);
    }
    const Time deadline = entry->queued + policy_.wait_limit;
    const bool repeated = !entry->calls.empty() && entry->calls.back() == call;
    if (repeated || now >= deadline || (entry->answer.answered && !policy_.wait_every_time)) return;
    entry->calls.push_back(call);
    ++call->remaining;
    call->deadline = std::max(call->deadline, deadline);
  }

  // If no thread can be started, the keys stay in the queue and the next call tries again.
  void AddThread(Workers& workers, Time now, Lock& lock) {
    if (threads_ >= policy_.max_threads) {
      if (now - queue_.front()->queued < policy_.wait_limit) return;
      no_thread_.Warning(now,
                         "look-ups by {} have reached their limit of {} at a time; others wait",
                         policy_.subject, policy_.max_threads);
      return;
    }
    stalled_at_ = now + kStall;
    lock.unlock();
    workers.Run([state = this->shared_from_this()] { state->Drain(); });
    lock.lock();
  }

  void Drain() {
    Lock lock(mutex_);
    ++threads_;
    while (!queue_.empty()) {
      const std::shared_ptr<Entry> entry = std::move(queue_.front());
      queue_.pop_front();
      stalled_at_ = Clock::now() + kStall;
      lock.unlock();
      std::optional<Value> value;
      const bool found = Run(*entry, value);
      lock.lock();
      if (value) entry->answer.value = std::move(*value);
      Finish(*entry, found);
    }
    --threads_;
    stalled_at_ = {};
  }

  // Leaves `value` empty if the look-up throws. Only this thread writes the entry's value, so it
  // reads it without the lock.
  bool Run(Entry& entry, std::optional<Value>& value) {
    try {
      return look_up_(entry.key, value.emplace(entry.answer.value), [&](const Value& early) {
        const Lock lock(mutex_);
        entry.answer.value = early;
      });
    } catch (const std::exception& error) {
      value.reset();
      failure_.Warning(Clock::now(), "the look-up of {} {} failed: {}", policy_.subject, entry.key,
                       error.what());
      return false;
    }
  }

  void Finish(Entry& entry, bool found) {
    const Time now = Clock::now();
    entry.finished = now;
    entry.answer.answered = true;
    entry.answer.pending = false;
    entry.back_off = found
                         ? Duration(0)
                         : std::min(std::max(2 * entry.back_off, policy_.retry), policy_.max_retry);
    entry.due = now + (found ? policy_.refresh : entry.back_off);
    // Keys that stay missing fall due together, and so share a wake-up.
    if (entry.back_off == policy_.max_retry && entry.back_off > Duration(0)) {
      entry.due = NextOnGrid(created_, entry.back_off, now);
    }
    for (const std::shared_ptr<Call>& call : entry.calls) {
      if (--call->remaining == 0) call->done.notify_one();
    }
    entry.calls.clear();
  }

  const LookUpPolicy policy_;
  const LookUp look_up_;
  const Time created_ = Clock::now();
  LogThrottle full_{1, std::chrono::minutes(10)};
  LogThrottle no_thread_{1, std::chrono::minutes(10)};
  LogThrottle hang_{1, std::chrono::minutes(10)};
  LogThrottle failure_{1, std::chrono::minutes(10)};

  std::mutex mutex_;  // Guards the entries and all below.
  std::unordered_map<Key, std::shared_ptr<Entry>> entries_;
  std::deque<std::shared_ptr<Entry>> queue_;
  int threads_ = 0;  // Those in Drain.
  Time stalled_at_;
  Time swept_ = created_;
};

}  // namespace gputally
