#include "e2e/harness/checks.h"

namespace gputally {

using testing::AssertionResult;

AssertionResult AllAreUp(const Daemon& daemon, int gpus) {
  return daemon.Eventually([&](const Scrape& page) { return page.Sum("gputally_gpu_up") == gpus; });
}

AssertionResult ReachesStatus(const Daemon& daemon, const std::string& status) {
  const AssertionResult reached = daemon.Eventually([&](const Scrape& page) {
    return page.Value("gputally_driver_status", {{"status", status}}) == 1 &&
           page.Value("gputally_driver_up") == (status == "ok" ? 1 : 0);
  });
  if (reached) return reached;
  return testing::AssertionFailure()
         << "wanted " << status << ", but the last scrape had "
         << testing::PrintToString(daemon.Page().Find("gputally_driver_status"));
}

std::vector<ScrapedSeries> LiveGauges(const Scrape& page, const std::string& uuid) {
  constexpr std::string_view kLasting[] = {"gputally_gpu_up",
                                           "gputally_gpu_info",
                                           "gputally_gpu_board_info",
                                           "gputally_gpu_healthy",
                                           "gputally_gpu_unhealthy_reason",
                                           "gputally_gpu_weak_reason",
                                           "gputally_gpu_asleep",
                                           "gputally_gpu_xid_last_timestamp_seconds",
                                           "gputally_mig_info"};
  std::vector<ScrapedSeries> gauges;
  for (const ScrapedSeries& series : page.series()) {
    if (!series.counter && series.Label("uuid") == uuid &&
        !series.name.starts_with("gputally_cuda_") && series.Label("state") != "unfit" &&
        std::ranges::count(kLasting, series.name) == 0) {
      gauges.push_back(series);
    }
  }
  return gauges;
}

double SettledBusySeconds(const Daemon& daemon, const FakeGpu& gpu) {
  double before = -1;
  double after = daemon.Value(kBusySeconds, gpu).value_or(0);
  for (int round = 0; after != before && round < 20; ++round) {
    EXPECT_TRUE(daemon.Observes(gpu, 0.5));
    before = std::exchange(after, daemon.Value(kBusySeconds, gpu).value_or(0));
  }
  return after;
}

AssertionResult Work(const Daemon& daemon, FakeGpu& gpu, double ratio, double seconds) {
  gpu.SetBusy(ratio);
  AssertionResult worked = daemon.Grows(kBusySeconds, gpu, ratio * seconds);
  gpu.SetBusy(0);
  return worked;
}

AssertionResult CounterWatch::NoneFell(const Scrape& page) {
  AssertionResult result = testing::AssertionSuccess();
  for (const ScrapedSeries& series : page.series()) {
    if (!series.counter || series.name.starts_with("gputally_owner_")) continue;
    const double before = std::exchange(last_[series.Key()], series.value);
    if (series.value < before) result = testing::AssertionFailure() << series << " was " << before;
  }
  return result;
}

ConstantScraper::ConstantScraper(const Daemon& daemon, std::function<void(const Scrape&)> inspect)
    : thread_([this, &daemon, inspect = std::move(inspect)](const std::stop_token& stop) {
        CounterWatch counters;
        const auto judge = [&] {
          const Scrape page = daemon.Page();
          EXPECT_TRUE(counters.NoneFell(page));
          for (const ScrapedSeries& busy : page.Find(kBusySeconds)) {
            EXPECT_LE(busy.value, page.Value(kObservedSeconds, busy.labels)) << busy;
          }
          if (inspect) inspect(page);
          ++scrapes_;
          return stop.stop_requested();
        };
        EXPECT_NO_THROW(while (!Eventually(judge)){});
      }) {}

}  // namespace gputally
