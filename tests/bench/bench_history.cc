// bench_history DIRECTORY JOBS: fills a store with the past year of an eight-GPU node that ran that
// many Slurm jobs without a break. Of every eight jobs, one has four GPUs and two have two.

#include <fmt/core.h>

#include <future>
#include <iostream>
#include <numeric>

#include "base/text.h"
#include "model/accounting/usage_book.h"
#include "store/store.h"

namespace gputally {
namespace {

constexpr int kGpus = 8;
constexpr int kWidths[] = {4, 2, 2, 1, 1, 1, 1, 1};
constexpr Duration kYear = std::chrono::days(365);

Owner OwnerOf(int job) {
  return {.user = fmt::format("user{:03}", job % 200),
          .slurm_job = std::to_string(job),
          .account = fmt::format("account{:02}", job % 20),
          .array_task = job % 2 == 0 ? fmt::format("{}_{}", job / 100 * 100, job % 100) : ""};
}

// Its figures have fractions, as real ones do: SQLite would store whole ones in fewer bytes.
Bill BillOf(int job, int gpu, Moment end, Duration length) {
  const double seconds = Seconds(length) * (1 - 1e-9);
  const Tenant tenant{.owner = OwnerOf(job)};
  const BilledDevice device{gpu, fmt::format("GPU-{:036}", gpu), "NVIDIA H100 80GB HBM3"};
  return {.gpu = device.uuid,
          .start = end.wall - length,
          .end = end.wall,
          .charges = {{tenant,
                       {.busy = 0.83 * seconds,
                        .held = seconds,
                        .joules = 531.7 * seconds,
                        .had_process = true,
                        .peak_memory = 61e9}}},
          .stays = {{tenant, end.steady - length, end.steady}},
          .reported = end,
          .watched_seconds = seconds,
          .devices = {
              {kWholeGpu,
               {device, 85e9, seconds, 0.01 * seconds, 0, seconds, 0.7 * seconds, 0.3 * seconds}}}};
}

void Fill(const std::string& directory, int jobs) {
  Store store({directory}, [](const StoreContents&) {});
  UsageBook book;
  const int64_t slots =
      jobs * std::accumulate(kWidths, std::end(kWidths), int64_t{0}) / std::ssize(kWidths);
  const Duration length = kYear * kGpus / slots;
  const WallTime start = std::chrono::floor<Duration>(std::chrono::system_clock::now()) - kYear;
  int64_t slot = 0;
  for (int job = 1; job <= jobs; ++job) {
    Moment end;
    for (int i = 0; i < kWidths[job % std::size(kWidths)]; ++i, ++slot) {
      const Duration since_start = (slot / kGpus + 1) * length;
      end = {Time(since_start), start + since_start};
      book.Post(BillOf(job, static_cast<int>(slot % kGpus), end, length));
    }
    book.Expire(end.steady + JobTracker::kMemory);
    if (job % 500 != 0 && job != jobs) continue;
    std::promise<void> saved;
    store.SaveUsage(book.Take(), [&] { saved.set_value(); });
    saved.get_future().wait();
  }
}

}  // namespace
}  // namespace gputally

int main(int argc, char** argv) try {
  const auto jobs = argc == 3 ? gputally::ParseNumber<int>(argv[2]) : std::nullopt;
  if (jobs < 1) throw std::invalid_argument("usage: bench_history DIRECTORY JOBS");
  gputally::Fill(argv[1], *jobs);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
