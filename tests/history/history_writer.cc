#include "history/history_writer.h"

#include <cmath>
#include <future>
#include <utility>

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
  Bill bill = BillFor(gpu, from, to, busy);
  const double seconds = bill.watched_seconds;
  bill.charges[{.owner = owner}] = {.busy = busy * seconds,
                                    .held = seconds,
                                    .joules = (kIdleWatts + 550 * busy) * seconds,
                                    .had_process = true,
                                    .peak_memory = std::round((0.15 + 0.7 * busy) * kMemory)};
  bill.stays = {{{.owner = owner}, bill.reported.steady - (to - from), bill.reported.steady}};
  book_.Expire(bill.reported.steady);
  book_.Post(bill);
}

void HistoryWriter::Idle(const BilledDevice& gpu, WallTime from, WallTime to) {
  Bill bill = BillFor(gpu, from, to, 0);
  bill.idle_joules = kIdleWatts * bill.watched_seconds;
  book_.Post(bill);
}

void HistoryWriter::Save(std::vector<Event> events) {
  std::promise<void> saved;
  store_.Save(std::nullopt, std::move(events));
  store_.SaveUsage(book_.Take(), Durability::kCommitted, [&](bool) { saved.set_value(); });
  saved.get_future().wait();
}

}  // namespace gputally
