#include "unit/store/written_jobs.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::MatchesRegex;

class ReportGaps : public WrittenJobsTest {
 protected:
  Report Between(Duration since, Duration until) {
    const auto quarter = [](Duration time) { return std::chrono::floor<Quarters>(At(0) + time); };
    Report report = SelectReport(database, {quarter(since), quarter(until), {"user"}}, At(0) + 24h);
    report.unobserved_seconds = 0;
    return report;
  }
};

TEST_F(ReportGaps, EachKindIsSummedAndCutToThePeriod) {
  AddGap(database, {Gap::Kind::kLost, At(0) - 1h, At(0) + 30min, 8});
  AddGap(database, {Gap::Kind::kEndedUnseen, At(0) + 40min, At(0) + 41min, 2});
  AddGap(database, {Gap::Kind::kEndedUnseen, At(0) + 59min, At(0) + 61min, 1});
  AddGap(database, {Gap::Kind::kUnplaced, At(0) + 50min, At(0) + 50min + 10s, 1});
  const Report report = Between(0h, 1h);
  EXPECT_EQ(report.missing_seconds, 8 * 1800 + 2 * 60 + 60 + 10);
  ASSERT_EQ(report.gaps.size(), 3U);
  EXPECT_EQ(report.gaps[1].from, At(0) + 40min);
  EXPECT_EQ(report.gaps[1].to, At(0) + 1h);
  EXPECT_THAT(
      CaveatsOf(ParseReport(ReportJson(report)), 3600),
      ElementsAre(
          MatchesRegex("Up to 4.00 GPU-hours may be missing between .*: the store was damaged.*"),
          MatchesRegex("Up to 3.0 GPU-minutes .*: jobs that ended while gputally was stopped.*"),
          MatchesRegex("Up to 10 GPU-seconds .*which ones, or since when, could not be told.")));
  EXPECT_EQ(Between(1h, 2h).missing_seconds, 60);
  EXPECT_THAT(CaveatsOf(Between(2h, 3h), 3600), IsEmpty());
}

TEST_F(ReportGaps, TwoRowsOfOneRunCountAsOneJobAndTwoRunsAsTwo) {
  const Owner job{.user = "ada", .slurm_job = "501"};
  Write(job, 0s, 60s);
  Write(job, 1s, 5s);
  EXPECT_EQ(Between(0h, 1h).rows.at(0).jobs, 1);
  Write(job, 5min, 6min);
  EXPECT_EQ(Between(0h, 1h).rows.at(0).jobs, 2);
}

TEST(SchemaTwo, IsReportedFromAsItIs) {
  const TempDir temp;
  std::filesystem::copy_file(GPUTALLY_SOURCE_DIR "/tests/unit/store/samples/schema-2.db",
                             temp / "gputally.db");
  sqlite::Connection database = OpenAtRest(temp / "gputally.db").value();
  const ReportQuery always{.until = Quarter(std::chrono::days(99'999)), .keys = {"user"}};
  const Report report = SelectReport(database, always, At(0));
  EXPECT_EQ(report.rows.size(), 3U);
  EXPECT_THAT(report.gaps, IsEmpty());
  EXPECT_EQ(SelectReceipt(database, {"501"}).value().gpus.front().use.present, 4);
}

}  // namespace
}  // namespace gputally
