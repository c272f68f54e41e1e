#include "history/history_writer.h"

#include <cmath>
#include <utility>

#include "loop/now.h"

namespace gputally {
namespace {

constexpr double kIdleWatts = 70.3;
constexpr double kMemory = 85'520'809'984;

// Its figures have fractions, as real ones do: SQLite would store whole ones in fewer bytes.
Bill BillFor(const BilledDevice& gpu, WallTime from, WallTime to, double busy) {
  const double seconds = Seconds(to - from) * (1 - 1e-9);
  return {.gpu = gpu.uuid,
          .start = from,
          .end = to,
          .reported = {Time(to.time_since_epoch()), to},
          .watched_seconds = seconds,
          .devices = {{kWholeGpu,
                       {gpu, kMemory, seconds, 0.01 * busy * seconds, 0, seconds,
                        0.8 * busy * seconds, 0.35 * busy * seconds}}}};
}

}  // namespace

void HistoryWriter::Use(const BilledDevice& gpu, const Owner& owner, WallTime from, WallTime to,
                        double busy) {
  std::erase_if(jobs_, [&](const auto& entry) { return entry.second.end < from; });
  const auto [entry, is_new] = jobs_.try_emplace(owner, JobRecord{last_id_ + 1, owner, from, to});
  last_id_ += is_new ? 1 : 0;
  JobRecord& job = entry->second;
  job.start = std::min(job.start, from);
  job.end = std::max(job.end, to);
  const Tenant tenant{.owner = owner, .job = job.id};

  Bill bill = BillFor(gpu, from, to, busy);
  const double seconds = bill.watched_seconds;
  bill.charges[tenant] = {.busy = busy * seconds,
                          .held = seconds,
                          .joules = (kIdleWatts + 550 * busy) * seconds,
                          .had_process = true,
                          .peak_memory = std::round((0.15 + 0.7 * busy) * kMemory)};
  bill.held_intervals = {{tenant, bill.reported.steady - (to - from), bill.reported.steady}};
  book_.Follow({.jobs = {job}});
  book_.Post(bill);
}

void HistoryWriter::Idle(const BilledDevice& gpu, WallTime from, WallTime to) {
  Bill bill = BillFor(gpu, from, to, 0);
  bill.idle_joules = kIdleWatts * bill.watched_seconds;
  book_.Post(bill);
}

void HistoryWriter::Save(std::vector<Event> events) {
  writer_.Write({.events = std::move(events), .usage = UsageWrite{book_.Take()}}, Now());
}

}  // namespace gputally
