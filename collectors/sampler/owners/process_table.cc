#include "sampler/owners/process_table.h"

#include <algorithm>
#include <memory>

#include "base/file.h"
#include "base/log_throttle.h"
#include "base/proc_stat.h"
#include "base/text.h"

namespace gputally {
namespace {

// Empty if it cannot be read.
std::string ReadProcFile(const std::string& procfs, int pid, std::string_view name) {
  return ReadFile(fmt::format("{}/{}/{}", procfs, pid, name)).value_or("");
}

std::optional<ProcStat> ReadStat(const std::string& procfs, int pid) {
  return ParseProcStat(ReadProcFile(procfs, pid, "stat"));
}

// A pid can change hands at any time, so it is read at every call.
LookUpPolicy PolicyFor(std::string subject, Duration wait_limit, const OwnerTiming& timing) {
  return {.subject = std::move(subject),
          .max_keys = ProcessTable::kMaxProcesses,
          .max_threads = ProcessTable::kMaxThreads,
          .wait_limit = wait_limit,
          .retain = std::max(timing.refresh, timing.linger)};
}

}  // namespace

// The look-up of one pid. It blocks, and is thread-safe.
class ProcessTable::Reader {
 public:
  Reader(std::string procfs, OwnerTiming timing)
      : procfs_(std::move(procfs)),
        timing_(timing),
        ancestors_(PolicyFor("parent pid", timing.wait_limit / 2, timing),
                   [procfs = procfs_](int pid, std::optional<ProcStat>& stat, const auto&) {
                     stat = ReadStat(procfs, pid);
                     return true;
                   }) {}

  void Refresh(int pid, Record& record, const Cache::Publish& publish) {
    const Time now = Clock::now();
    const std::optional<ProcStat> stat = ReadStat(procfs_, pid);
    if (!stat) {
      if (now - record.last_alive >= timing_.linger) record = {};
      return;
    }
    ProcessFacts& facts = record.facts;
    const ProcessId id{pid, stat->start_time};
    if (facts.lineage.empty() || facts.lineage.front() != id) {
      facts = {.lineage = {id}, .first_seen = now};
      // If a read below hangs, the pid's previous owner must not pay for this process.
      publish(record);
    }
    if (facts.lineage.size() == 1) record.next_ancestor = stat->parent;
    record.last_alive = now;

    const bool due =
        now - facts.first_seen < timing_.startup || now - record.described >= timing_.refresh;
    if (!facts.uid || (due && !stat->exiting)) Describe(id, record, now);
    Trace(record, now);
  }

 private:
  // Reads the uid, the name and the cgroups.
  void Describe(const ProcessId& id, Record& record, Time now) const {
    // The directory's owner is the effective user, or root; the real one comes first here.
    const std::string status = ReadProcFile(procfs_, id.pid, "status");
    const auto uid = ParseNumber<uid_t>(ProcField(status, "Uid:"));
    if (!uid) return;
    const std::string cgroups = ReadProcFile(procfs_, id.pid, "cgroup");
    const std::optional<ProcStat> after = ReadStat(procfs_, id.pid);
    if (after && after->start_time != id.start_time) return;
    // Cgroup version 1 shows an exiting process in the root cgroup, so what was read from one is
    // used only if it is whole and there is nothing older.
    const bool exiting = !after || after->exiting;
    if (exiting && (record.facts.uid || cgroups.empty())) return;
    record.facts.uid = uid;
    record.facts.program = ProcField(status, "Name:");
    record.facts.placement = ParseCgroups(cgroups);
    record.facts.session_uid = SessionUser(cgroups);
    record.described = now;
  }

  // Extends the lineage as far as it can; a later call goes on from there.
  void Trace(Record& record, Time now) {
    std::vector<ProcessId>& lineage = record.facts.lineage;
    while (record.next_ancestor > 0) {
      const int pid = record.next_ancestor;
      const auto ancestor = ancestors_.Get({&pid, 1}).front();
      if (ancestor.pending) return;
      record.next_ancestor = 0;
      const bool loops = std::ranges::find(lineage, pid, &ProcessId::pid) != lineage.end();
      if (!ancestor.value || loops) return;
      if (lineage.size() == kMaxLineage) {
        too_deep_.Warning(now,
                          "pid {} has more than the limit of {} ancestors; leases of the rest are "
                          "not taken for its own",
                          lineage.front().pid, kMaxLineage - 1);
        return;
      }
      lineage.push_back({pid, ancestor.value->start_time});
      record.next_ancestor = ancestor.value->parent;
    }
  }

  const std::string procfs_;
  const OwnerTiming timing_;
  // Read directly, a parent that hangs would take a thread for each of its children.
  LookUpCache<int, std::optional<ProcStat>> ancestors_;
  LogThrottle too_deep_{1, std::chrono::minutes(10)};
};

ProcessTable::ProcessTable(std::string procfs, OwnerTiming timing)
    : cache_(PolicyFor("pid", timing.wait_limit, timing),
             [reader = std::make_shared<Reader>(std::move(procfs), timing)](
                 int pid, Record& record, const Cache::Publish& publish) {
               reader->Refresh(pid, record, publish);
               return true;
             }) {}

std::vector<ProcessFacts> ProcessTable::Read(std::span<const int> pids) {
  std::vector<ProcessFacts> all;
  all.reserve(pids.size());
  for (Cache::Answer& answer : cache_.Get(pids)) {
    ProcessFacts& facts = all.emplace_back(std::move(answer.value.facts));
    facts.awaited = !facts.uid && answer.pending;
  }
  return all;
}

}  // namespace gputally
