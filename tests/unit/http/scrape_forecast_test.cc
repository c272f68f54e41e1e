#include "http/scrape_forecast.h"

#include <gtest/gtest.h>

#include <vector>

namespace gputally {
namespace {

using std::chrono::seconds;

struct Scraper {
  int period;
  int first;
};

struct Outcome {
  int renders = 0;
  int surprises = 0;
};

// Of twelve minutes with a chance to render every five seconds, after six to learn in.
Outcome Simulate(const std::vector<Scraper>& scrapers) {
  ScrapeForecast forecast;
  Outcome outcome;
  bool rendered = false;
  for (int second = 0; second < 18 * 60; ++second) {
    const ScrapeForecast::Time now{seconds(second)};
    if (second == 6 * 60) outcome = {};
    if (second % 5 == 0) {
      rendered = forecast.ExpectsBetween(now, now + seconds(5));
      outcome.renders += rendered ? 1 : 0;
    }
    for (const auto& [period, first] : scrapers) {
      if (second % period != first) continue;
      outcome.surprises += rendered ? 0 : 1;
      forecast.Note(now + std::chrono::milliseconds(second * 37 % 100));
    }
  }
  return outcome;
}

TEST(ScrapeForecast, ASingleScraperIsForeseenAndAtUsualPeriodsCostsOneRenderAScrape) {
  for (const int period : {10, 15, 30, 60}) {
    const Outcome outcome = Simulate({{period, 2}});
    EXPECT_EQ(outcome.surprises, 0) << period;
    EXPECT_EQ(outcome.renders, 12 * 60 / period) << period;
  }
  for (const int period : {1, 45, 120}) EXPECT_EQ(Simulate({{period, 0}}).surprises, 0) << period;
}

TEST(ScrapeForecast, SeveralScrapersAreAllForeseen) {
  const Outcome outcome = Simulate({{30, 2}, {30, 13}, {60, 41}});
  EXPECT_EQ(outcome.surprises, 0);
  EXPECT_LT(outcome.renders, 12 * 12 * 3 / 4);
}

TEST(ScrapeForecast, NothingIsRenderedForNobody) { EXPECT_EQ(Simulate({}).renders, 0); }

}  // namespace
}  // namespace gputally
