// bench_history DIRECTORY JOBS: fills a store with the past year of an eight-GPU node that ran that
// many Slurm jobs without a break. Of every eight jobs, one has four GPUs and two have two.

#include <fmt/core.h>

#include <algorithm>
#include <iostream>
#include <numeric>

#include "base/text.h"
#include "history/history_writer.h"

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

void Fill(const std::string& directory, int jobs) {
  HistoryWriter writer(directory);
  const int64_t slots =
      jobs * std::accumulate(kWidths, std::end(kWidths), int64_t{0}) / std::ssize(kWidths);
  const Duration length = kYear * kGpus / slots;
  const WallTime start = std::chrono::floor<Duration>(std::chrono::system_clock::now()) - kYear;
  // The book holds only so many unsaved rows, and a long job has many.
  const int jobs_per_save = std::clamp(jobs / 100, 1, 500);
  int64_t slot = 0;
  for (int job = 1; job <= jobs; ++job) {
    for (int i = 0; i < kWidths[job % std::size(kWidths)]; ++i, ++slot) {
      const auto gpu = static_cast<int>(slot % kGpus);
      const WallTime from = start + slot / kGpus * length;
      writer.Use({gpu, fmt::format("GPU-{:036}", gpu), "NVIDIA H100 80GB HBM3"}, OwnerOf(job), from,
                 from + length, 0.83);
    }
    if (job % jobs_per_save == 0 || job == jobs) writer.Save();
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
