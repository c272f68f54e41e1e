#include "metrics/catalog.h"

#include <gtest/gtest.h>

#include "base/file.h"
#include "metrics/text_format.h"
#include "support/prometheus.h"
#include "support/scrape.h"
#include "unit/model/simulated_gpu.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;

std::string PageWith(const Readings& readings) {
  Node node;
  node.Apply(GpuReport{.identity = {.uuid = "GPU-0"},
                       .readings = readings,
                       .links = {{0, readings}},
                       .instances = {{{1, {"MIG-1", "1g.10gb", readings}}}}},
             At(Time(1h)));
  return RenderText(Catalog(), node);
}

TEST(Catalog, TheReferenceInTheDocsIsCurrent) {
  EXPECT_EQ(ReadFile(GPUTALLY_SOURCE_DIR "/docs/metrics.md"), Catalog().Reference())
      << "run: gputally reference metrics > docs/metrics.md";
}

TEST(Catalog, EveryReadingIsExportedAndNoneWhileItIsUnknown) {
  const std::string without = PageWith({});
  for (const Reading reading : Readings::Keys()) {
    SCOPED_TRACE(testing::Message() << "Reading " << static_cast<int>(reading));
    Readings readings;
    readings[reading] = 12345;
    const Scrape page(PageWith(readings));
    int shown = 0;
    for (const ScrapedSeries& series : page.series()) {
      if (series.value != 12345 && series.Key().find("12345") == std::string::npos) continue;
      ++shown;
      EXPECT_EQ(series.counter, KindOf(reading) != ReadingKind::kGauge) << series;
      EXPECT_EQ(series.name.ends_with("_total"), series.counter) << series;
      EXPECT_EQ(without.find(series.name + "{"), std::string::npos) << series;
    }
    EXPECT_GT(shown, 0);
  }
}

TEST(Catalog, PromtoolFindsNoFaultWithTheNames) {
  REQUIRE_PROMETHEUS();
  Readings readings;
  for (const Reading reading : Readings::Keys()) readings[reading] = 1;
  const Outcome outcome = Promtool({"check", "metrics"}, PageWith(readings));
  EXPECT_EQ(outcome.status, 0) << outcome;
}

TEST(Catalog, ANewOwnersCountersReadZeroUntilTheyHaveSettled) {
  Node node = NodeWithOwners({.settle = 75s, .retain = 5min, .max_series = 10});
  SimulatedGpu gpu(node, 0);
  gpu.Host({ProcessOf(1, {.user = "ada"})});
  gpu.Run(70, 1);
  const Scrape early(RenderText(Catalog(), node));
  EXPECT_EQ(early.Value("gputally_owner_busy_seconds_total"), 0);
  EXPECT_EQ(early.Value("gputally_owner_held_seconds_total"), 0);
  EXPECT_EQ(early.Value("gputally_owner_energy_joules_total"), 0);
  EXPECT_EQ(early.Value("gputally_owner_memory_bytes"), 1000);
  gpu.Run(10, 1);
  EXPECT_EQ(Scrape(RenderText(Catalog(), node)).Value("gputally_owner_busy_seconds_total"), 80);
}

TEST(Catalog, TheOwnersOfAGpuThatIsDownKeepCountersAndLoseGauges) {
  Node node = NodeWithOwners({.retain = 5min, .max_series = 10});
  SimulatedGpu gpu(node, 0);
  gpu.Host({ProcessOf(1, {.user = "ada"})});
  gpu.Run(3, 1);
  gpu.GoDown();
  const Scrape page(RenderText(Catalog(), node));
  EXPECT_EQ(page.Value("gputally_owner_busy_seconds_total"), 3);
  EXPECT_FALSE(page.Has("gputally_owner_memory_bytes"));
  EXPECT_FALSE(page.Has("gputally_owner_processes"));
}

}  // namespace
}  // namespace gputally
