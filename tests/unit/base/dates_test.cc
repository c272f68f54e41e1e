#include "base/dates.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <ctime>

#include "support/refusal.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using Cases = std::vector<std::pair<std::string, std::string>>;

constexpr std::chrono::sys_time<std::chrono::microseconds> kNow =
    std::chrono::sys_days(2026y / 12 / 25) + 15h + 27min + 14s;

// The zones are given as rules, so that the tests need no zone files.
class Dates : public ::testing::Test {
 protected:
  Dates() {
    if (const char* zone = std::getenv("TZ")) previous_ = zone;
    SetZone("CET-1CEST,M3.5.0,M10.5.0/3");
  }
  ~Dates() override {
    previous_ ? setenv("TZ", previous_->c_str(), 1) : unsetenv("TZ");
    tzset();
  }

  static void SetZone(const char* zone) { setenv("TZ", zone, 1); }
  static std::string Read(std::string_view text) { return FormatRfc3339(ParseTime(text, kNow)); }

 private:
  std::optional<std::string> previous_;
};

TEST_F(Dates, AreWrittenInTheLocalZone) {
  EXPECT_EQ(FormatLocalTime(kNow + 999ms), "2026-12-25 16:27:14");
  EXPECT_EQ(FormatRfc3339(kNow), "2026-12-25T16:27:14+01:00");
  SetZone("NST3:30");
  EXPECT_EQ(FormatRfc3339(kNow), "2026-12-25T11:57:14-03:30");
}

TEST_F(Dates, AreReadAsPeopleTypeThem) {
  for (const char* text :
       {"2026-12-25 16:27:14", " 2026-12-25t16:27:14\n", "2026/12/25  16:27:14", "now", "0",
        "2026-12-25T15:27:14Z", "2026-12-25 15:27:14 utc", "2026-12-25T20:57:14+05:30",
        "2026-12-25 07:27:14 -0800", "2026-12-25T17:27:14.000+02"}) {
    EXPECT_EQ(ParseTime(text, kNow), kNow) << text;
  }
  const Cases cases = {{"2026-7-1", "2026-07-01T00:00:00+02:00"},
                       {"2024-02-29 9:05", "2024-02-29T09:05:00+01:00"},
                       {"2026-03-29 03:00", "2026-03-29T03:00:00+02:00"},
                       {"2026-10-25 02:30+01:00", "2026-10-25T02:30:00+01:00"},
                       {"Today", "2026-12-25T00:00:00+01:00"},
                       {"yesterday", "2026-12-24T00:00:00+01:00"},
                       {"7d", "2026-12-18T16:27:14+01:00"},
                       {"1w", "2026-12-18T16:27:14+01:00"},
                       {"7 days ago", "2026-12-18T16:27:14+01:00"},
                       {"-7d", "2026-12-18T16:27:14+01:00"},
                       {"now-1week", "2026-12-18T16:27:14+01:00"},
                       {"2 Hours 30min ago", "2026-12-25T13:57:14+01:00"},
                       {"2026-11", "2026-11-01T00:00:00+01:00"},
                       {"last month", "2026-11-01T00:00:00+01:00"},
                       {"9:05", "2026-12-25T09:05:00+01:00"},
                       {"noon", "2026-12-25T12:00:00+01:00"},
                       {"@1798212434", "2026-12-25T16:27:14+01:00"},
                       {"1798212434", "2026-12-25T16:27:14+01:00"},
                       {"1h30m ago", "2026-12-25T14:57:14+01:00"}};
  for (const auto& [text, time] : cases) EXPECT_EQ(Read(text), time) << text;
  EXPECT_EQ(ParseTime("2026-12-25T15:27:14.25Z", kNow), kNow + 250ms);
}

TEST_F(Dates, ARefusalNamesItsCause) {
  const Cases cases = {{"01/02/2026", "is ambiguous"},
                       {"26-01-02", "is ambiguous"},
                       {"1.2.2026 10:00", "is ambiguous"},
                       {"2026-02-29", "not a date that exists"},
                       {"2026-13-01", "not a date that exists"},
                       {"2026-01-45", "not a date that exists"},
                       {"2026-12-25 24:00", "00:00 to 23:59:59"},
                       {"2026-12-25 10:61", "00:00 to 23:59:59"},
                       {"2026-12-25 4:00 pm", "00:00 to 23:59:59"},
                       {"2026-12-25 10:00 EST", "an offset"},
                       {std::string("2026-12-25\0x", 12), "\\x00"},
                       {"2026-03-29 02:30", "the clocks skip it"},
                       {"2026-10-25 02:30", "add +02:00 or +01:00"},
                       {"", "is not a time"},
                       {"7", "is not a time"},
                       {"2026", "is not a time"},
                       {"7 fortnights", "is not a time"},
                       {"20261225", "is not a time"}};
  for (const auto& each : cases) {
    EXPECT_THAT(Refusal([&] { Read(each.first); }), HasSubstr(each.second)) << each.first;
  }
}

TEST_F(Dates, ADayWithoutAMidnightStartsAtItsFirstMoment) {
  SetZone("CST5CDT,M3.2.0/0,M11.1.0/1");
  EXPECT_EQ(Read("2026-03-08"), "2026-03-08T01:00:00-04:00");
  EXPECT_EQ(Read("2026-11-01"), "2026-11-01T00:00:00-04:00");
}

}  // namespace
}  // namespace gputally
