// demo_past DIRECTORY UUID...: fills a store with a simulated week of those GPUs.

#include <fmt/core.h>

#include <algorithm>
#include <iostream>
#include <random>
#include <span>

#include "history/history_writer.h"

namespace gputally {
namespace {

using std::chrono::hours;
using std::chrono::minutes;

// The users of the simulation that follows, and how busy each keeps a GPU.
std::pair<Owner, double> JobOf(int kind, int number) {
  const std::string id = std::to_string(number);
  switch (kind) {
    case 0:
    case 1:
    case 2:
      return {{.user = "demo-1", .slurm_job = id, .account = "physics"}, 0.95};
    case 3:
    case 4:
      return {{.user = "demo-2", .slurm_job = id, .account = "biology"}, 0.7};
    case 5:
      return {{.user = "demo-3",
               .k8s_namespace = "demo",
               .pod = "inference-" + id,
               .container = "server"},
              0.4};
    case 6:
      return {{.user = "demo-4", .slurm_job = id, .account = "physics"}, 0.55};
    default:
      return {{.user = "demo-5", .unit = fmt::format("notebook-{}.service", id)}, 0.005};
  }
}

void Fill(const std::string& directory, std::span<char*> uuids) {
  HistoryWriter writer(directory);
  // NOLINTNEXTLINE(bugprone-random-generator-seed): every demo is to be the same.
  std::minstd_rand random;
  const auto between = [&](int low, int high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  const WallTime now = std::chrono::floor<Duration>(std::chrono::system_clock::now());
  std::vector<WallTime> reached(uuids.size(), now - std::chrono::days(7) - hours(1));
  std::vector<Event> events;
  for (int number = 1; std::ranges::min(reached) < now; ++number) {
    const auto next = std::ranges::min_element(reached);
    const auto index = static_cast<int>(next - reached.begin());
    const BilledDevice gpu{index, uuids[index], "Simulated H100"};
    const bool quiet = now - *next > hours(80) && now - *next < hours(130);
    const WallTime start = std::min(now, *next + minutes(between(1, quiet ? 600 : 90)));
    const WallTime end = std::min(now, start + minutes(between(10, 480)));
    writer.Idle(gpu, *next, start);
    *next = end;
    if (start == end) continue;
    const auto [owner, busy] = JobOf(between(0, 7), number);
    writer.Use(gpu, owner, start, end, busy);
    if (number % 70 != 0) continue;
    events.push_back({.time = end,
                      .kind = "xid",
                      .gpu = index,
                      .uuid = gpu.uuid,
                      .code = 31,
                      .text = "Xid 31: a kernel used a bad address",
                      .owners = {owner}});
  }
  writer.Save(std::move(events));
}

}  // namespace
}  // namespace gputally

int main(int argc, char** argv) try {
  if (argc < 3) throw std::invalid_argument("usage: demo_past DIRECTORY UUID...");
  gputally::Fill(argv[1], std::span(argv, argc).subspan(2));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
