#include "metrics/builder.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <random>

#include "metrics/text_format.h"
#include "support/prometheus.h"
#include "support/scrape.h"

namespace gputally {
namespace {

FamilyBuilder Family(std::string help = "Help.") {
  return {"thing_bytes", std::move(help), prometheus::MetricType::Gauge};
}

std::string PageWith(const std::string& value) {
  FamilyBuilder family = Family();
  family.Add({{"name", value}}, 1);
  return Serialize(std::move(family).Finish());
}

std::string ThroughAScrape(const std::string& value) {
  return Scrape(PageWith(value)).series().at(0).Label("name");
}

// Pieces that are valid alone, and make valid text in any order.
const std::vector<std::string> kText = {"a", " ", "\"", "\\", "\n", "\\n", "{",
                                        "}", ",", "#",  "=",  "é",  "€",   "😀"};

std::string RandomText(std::mt19937& random, size_t most_pieces, bool damaged) {
  std::string text;
  for (size_t i = 1 + random() % most_pieces; i > 0; --i) {
    const std::string& piece = kText[random() % kText.size()];
    switch (damaged ? random() % 3 : 0) {
      case 0:
        text += piece;
        break;
      case 1:
        text += piece.substr(0, 1 + random() % piece.size());
        break;
      default:
        text += static_cast<char>(random());
    }
  }
  return text;
}

std::string PageOfDamagedLabels(unsigned seed, int series) {
  std::mt19937 random(seed);
  FamilyBuilder family = Family();
  for (int i = 0; i < series; ++i) {
    const std::string value = RandomText(random, i % 10 == 0 ? 600 : 3, true);
    family.Add({{"name", value}, {"serial", std::to_string(i)}}, i);
    // Short values often become the same when repaired.
    family.Add({{"name", value}}, i);
  }
  return Serialize(std::move(family).Finish());
}

class RandomLabels : public testing::TestWithParam<unsigned> {};

TEST_P(RandomLabels, ValidTextComesThroughUnchanged) {
  std::mt19937 random(GetParam());
  for (int i = 0; i < 300; ++i) {
    const std::string text = RandomText(random, 40, false);
    ASSERT_EQ(ThroughAScrape(text), text);
  }
}

TEST_P(RandomLabels, AnyBytesGiveAValidPageThatLosesNoOtherSeries) {
  const Scrape page(PageOfDamagedLabels(GetParam(), 1000));
  int numbered = 0;
  for (const ScrapedSeries& series : page.series()) {
    EXPECT_LE(series.Label("name").size(), 3U * 512);
    if (!series.Label("serial").empty()) {
      EXPECT_EQ(series.value, numbered++);
    }
  }
  EXPECT_EQ(numbered, 1000);
}

TEST_P(RandomLabels, PromtoolAcceptsAnyBytes) {
  REQUIRE_PROMETHEUS();
  const Outcome outcome = Promtool({"check", "metrics"}, PageOfDamagedLabels(GetParam(), 1000));
  EXPECT_EQ(outcome.status, 0) << outcome;
}

INSTANTIATE_TEST_SUITE_P(Builder, RandomLabels, testing::Range(1U, 4U));

TEST(Builder, RepairsOnlyWhatIsBroken) {
  EXPECT_EQ(ThroughAScrape("caf\xE9 é"), "caf\uFFFD é");
  EXPECT_EQ(ThroughAScrape(std::string("a\0b\rc\x7F", 6)), "a?b?c?");
}

TEST(Builder, UnknownIsAbsentAndSoIsAFamilyWithoutSeries) {
  FamilyBuilder family = Family();
  family.Add({}, std::nullopt);
  family.Add({}, std::nan(""));
  family.Add({}, std::numeric_limits<double>::infinity());
  EXPECT_EQ(Serialize(std::move(family).Finish()), "");
}

TEST(Builder, AnEmptyLabelIsNoLabelAndTheFirstOfTwinsStays) {
  FamilyBuilder family = Family();
  family.Add({{"a", "x"}, {"b", ""}}, 1);
  family.Add({{"a", "x"}}, 2);
  const Scrape page(Serialize(std::move(family).Finish()));
  ASSERT_EQ(page.series().size(), 1U);
  EXPECT_EQ(page.series()[0].labels, (LabelSet{{"a", "x"}}));
  EXPECT_EQ(page.series()[0].value, 1);
}

TEST(Builder, HelpStaysOnOneLine) {
  FamilyBuilder family = Family("One\ntwo\\three.");
  family.Add({}, 1);
  EXPECT_TRUE(
      Serialize(std::move(family).Finish()).starts_with("# HELP thing_bytes One two three.\n"));
}

}  // namespace
}  // namespace gputally
