#include "sources/owners/process_table.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <unordered_map>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "sources/host/proc_stat.h"

namespace gputally {
namespace {

using Lock = std::unique_lock<std::mutex>;

// One thread serves the queue. When it has not moved for this long, another takes over.
constexpr Duration kStall = std::chrono::milliseconds(10);

// One call of Read, which sleeps until its last pid is done.
struct Call {
  std::condition_variable done;
  size_t remaining = 0;
};

struct Entry {
  int pid = 0;
  ProcessFacts facts;
  Time asked;
  Time last_alive;
  Time described;
  int next_ancestor = 0;  // 0 once the lineage is whole.
  bool tracing = false;
  bool pending = false;  // Queued, or being read.
  std::optional<Time> reading_since;
  bool reported = false;
  std::vector<std::shared_ptr<Call>> calls;

  bool Is(const ProcessId& id) const { return !facts.lineage.empty() && facts.lineage[0] == id; }
};

struct Description {
  uid_t uid = 0;
  CgroupPlace placement;
};

// Releases a lock for the length of a read.
class Unlocked {
 public:
  explicit Unlocked(Lock& lock) : lock_(lock) { lock_.unlock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { lock_.lock(); }

 private:
  Lock& lock_;
};

}  // namespace

// Members that take the lock release it while they wait or read.
class ProcessTable::State : public std::enable_shared_from_this<State> {
 public:
  State(std::string procfs, OwnerTiming timing) : procfs_(std::move(procfs)), timing_(timing) {}

  std::vector<ProcessFacts> Read(std::span<const int> pids, Workers& workers) {
    const auto call = std::make_shared<Call>();
    std::vector<std::shared_ptr<Entry>> asked;
    asked.reserve(pids.size());
    Lock lock(mutex_);
    const Time start = Clock::now();
    Evict(start);
    for (const int pid : pids) asked.push_back(Ask(pid, call, start));

    const Time deadline = start + timing_.patience;
    for (Time now = start; call->remaining > 0 && now < deadline; now = Clock::now()) {
      if (!queue_.empty() && now >= stalled_at_) {
        stalled_at_ = now + kStall;
        const Unlocked unlocked(lock);
        workers.Run([state = shared_from_this()] { state->Drain(); });
      }
      call->done.wait_until(lock, std::min<Time>(deadline, now + kStall),
                            [&] { return call->remaining == 0; });
    }

    std::vector<ProcessFacts> facts;
    facts.reserve(asked.size());
    for (const std::shared_ptr<Entry>& entry : asked) {
      std::erase(entry->calls, call);
      facts.push_back(entry->facts);
    }
    return facts;
  }

  size_t size() {
    const Lock lock(mutex_);
    return entries_.size();
  }

 private:
  std::shared_ptr<Entry> Ask(int pid, const std::shared_ptr<Call>& call, Time now) {
    if (queue_.size() >= kMaxProcesses && !entries_.contains(pid)) return std::make_shared<Entry>();
    std::shared_ptr<Entry>& entry = entries_[pid];
    if (!entry) entry = std::make_shared<Entry>(Entry{.pid = pid});
    entry->asked = now;
    if (entry->reading_since && now - *entry->reading_since > timing_.patience) {
      if (!entry->reported && now - *entry->reading_since > timing_.refresh) {
        entry->reported = true;
        log::Warning("a read under {}/{} hangs; its owner is the last one known", procfs_, pid);
      }
      return entry;
    }
    if (!std::exchange(entry->pending, true)) queue_.push_back(entry);
    entry->calls.push_back(call);
    ++call->remaining;
    return entry;
  }

  void Evict(Time now) {
    Time cutoff = now - std::max(timing_.refresh, timing_.linger);
    if (entries_.size() > kMaxProcesses) {
      std::vector<Time> times;
      times.reserve(entries_.size());
      for (const auto& [pid, entry] : entries_) times.push_back(entry->asked);
      const auto first_kept = times.end() - kMaxProcesses / 2;
      std::ranges::nth_element(times, first_kept);
      cutoff = std::max(cutoff, *first_kept);
    } else if (now < next_eviction_) {
      return;
    }
    next_eviction_ = now + timing_.refresh;
    std::erase_if(entries_, [&](const auto& item) {
      return !item.second->pending && item.second->asked < cutoff;
    });
  }

  void Drain() {
    Lock lock(mutex_);
    while (!queue_.empty()) {
      const std::shared_ptr<Entry> entry = std::move(queue_.front());
      queue_.pop_front();
      const Time now = Clock::now();
      stalled_at_ = now + kStall;
      entry->reading_since = now;
      Refresh(*entry, now, lock);
      entry->reading_since.reset();
      entry->pending = false;
      // An ancestor that hangs must not stop later checks of the process itself.
      const auto calls = std::exchange(entry->calls, {});
      if (!entry->tracing) Trace(*entry, lock);
      for (const std::shared_ptr<Call>& call : calls) {
        if (--call->remaining == 0) call->done.notify_one();
      }
    }
    stalled_at_ = {};
  }

  void Refresh(Entry& entry, Time now, Lock& lock) {
    const std::optional<ProcStat> stat = ReadStat(entry.pid, lock);
    if (!stat) {
      entry.next_ancestor = 0;
      if (now - entry.last_alive >= timing_.linger) entry.facts = {};
      return;
    }
    const ProcessId id{entry.pid, stat->start_time};
    if (!entry.Is(id)) entry.facts = {.lineage = {id}, .first_seen = now};
    if (entry.facts.lineage.size() == 1) entry.next_ancestor = stat->parent;
    entry.last_alive = now;

    const bool due =
        now - entry.facts.first_seen < timing_.settle || now - entry.described >= timing_.refresh;
    if (entry.facts.uid && (!due || stat->exiting)) return;
    std::optional<Description> description = Describe(entry.pid, lock);
    // Meanwhile the pid may have changed hands, or the process begun to exit, after which version
    // 1 shows it in the root cgroup.
    const std::optional<ProcStat> after = ReadStat(entry.pid, lock);
    if (!description || !after || after->start_time != id.start_time) return;
    if (entry.facts.uid && after->exiting) return;
    entry.facts.uid = description->uid;
    entry.facts.placement = std::move(description->placement);
    entry.described = now;
  }

  // Extends the lineage as far as it can; a later call goes on from there.
  void Trace(Entry& entry, Lock& lock) {
    entry.tracing = true;
    while (entry.next_ancestor > 0) {
      const ProcessId id = entry.facts.lineage[0];
      const int pid = entry.next_ancestor;
      if (!ClaimAncestor(pid, lock)) break;
      const std::optional<ProcStat> stat = ReadStat(pid, lock);
      ancestors_in_read_.erase(pid);
      ancestor_read_.notify_all();
      if (!entry.Is(id) || entry.next_ancestor != pid) break;
      std::vector<ProcessId>& lineage = entry.facts.lineage;
      const bool known = std::ranges::find(lineage, pid, &ProcessId::pid) != lineage.end();
      entry.next_ancestor = 0;
      if (!stat || known) break;
      lineage.push_back({pid, stat->start_time});
      if (lineage.size() < kMaxLineage) entry.next_ancestor = stat->parent;
    }
    entry.tracing = false;
  }

  // One reader at a time, or a parent that hangs would take a thread for each of its children.
  bool ClaimAncestor(int pid, Lock& lock) {
    while (true) {
      const Time now = Clock::now();
      const auto [read, claimed] = ancestors_in_read_.try_emplace(pid, now);
      if (claimed) return true;
      const Time deadline = read->second + timing_.patience / 2;
      if (now >= deadline) return false;
      ancestor_read_.wait_until(lock, deadline);
    }
  }

  std::string ReadProcFile(int pid, std::string_view name) const {
    return ReadFile(fmt::format("{}/{}/{}", procfs_, pid, name)).value_or("");
  }

  std::optional<ProcStat> ReadStat(int pid, Lock& lock) const {
    const Unlocked unlocked(lock);
    return ParseProcStat(ReadProcFile(pid, "stat"));
  }

  std::optional<Description> Describe(int pid, Lock& lock) const {
    const Unlocked unlocked(lock);
    // The directory's owner is the effective user, or root; the real one comes first here.
    const auto uid = ParseNumber<uid_t>(ProcField(ReadProcFile(pid, "status"), "Uid:"));
    if (!uid) return std::nullopt;
    return Description{*uid, ParseCgroups(ReadProcFile(pid, "cgroup"))};
  }

  const std::string procfs_;
  const OwnerTiming timing_;

  std::mutex mutex_;
  std::unordered_map<int, std::shared_ptr<Entry>> entries_;
  std::deque<std::shared_ptr<Entry>> queue_;
  Time stalled_at_;
  Time next_eviction_;
  std::unordered_map<int, Time> ancestors_in_read_;
  std::condition_variable ancestor_read_;
};

ProcessTable::ProcessTable(std::string procfs, OwnerTiming timing)
    : state_(std::make_shared<State>(std::move(procfs), timing)), workers_(kMaxThreads, 1) {}

std::vector<ProcessFacts> ProcessTable::Read(std::span<const int> pids) {
  return state_->Read(pids, workers_);
}

size_t ProcessTable::size() const { return state_->size(); }

}  // namespace gputally
