#pragma once

#include <fmt/core.h>

#include <fstream>

#include "store/gap_table.h"
#include "store/record_table.h"
#include "store/usage_report.h"
#include "unit/store/fixture.h"

// What the tests of salvage, records and backups share.
namespace gputally {

// The start of that quarter of an hour, counted from the sample's day.
inline WallTime AtQuarter(int quarter) { return At(0) + Quarters(quarter); }

// One job for each of the quarters from `first` on, which holds GPU 0 for all of it.
inline UsageBatch JobsInQuarters(int first, int count) {
  const BilledDevice gpu{0, "GPU-a", "NVIDIA H200"};
  UsageBatch batch;
  for (int i = first; i < first + count; ++i) {
    const UsageBatch::Place place{std::chrono::floor<Quarters>(AtQuarter(i)), gpu};
    UsageBatch::JobUsage& job = batch.jobs[i + 1];
    job.record = {i + 1,
                  {.user = "ada", .slurm_job = std::to_string(i + 1), .account = "physics"},
                  AtQuarter(i),
                  AtQuarter(i + 1)};
    job.uses[gpu].amounts = job.quarters[place] = {900, 450.5, 90'000.25};
    batch.gpu_times[place].watched = 900;
  }
  return batch;
}

// A daemon's Writer, on the test's own thread and in the test's own time.
class Session {
 public:
  Session(const std::string& directory, WallTime now)
      : writer_(
            {directory}, [this](StoreContents found) { contents = std::move(found); },
            [this](RecordId begun) { record = std::move(begun); }),
        now_(now) {
    failure = Write({.check = true});
  }

  // Returns why it failed, or "".
  std::string Write(StoreChanges changes) {
    try {
      writer_.Write(std::move(changes), {Time(), now_});
      return "";
    } catch (const std::runtime_error& error) {
      return error.what();
    }
  }
  std::string Bill(int first, int count, bool pending = false) {
    now_ = AtQuarter(first + count);
    return Write({.usage = UsageWrite{JobsInQuarters(first, count), pending}});
  }
  // Without this, it ends as a killed daemon does.
  void Stop() { writer_.Close(); }

  StoreContents contents;
  RecordId record;
  std::string failure;  // Of its start.

 private:
  Writer writer_;
  WallTime now_;
};

class LastingTest : public StoreTest {
 protected:
  static constexpr int kPageBytes = 4096;

  // Starts at the first quarter, bills, and stops.
  RecordId BillAndStop(int first, int count) const {
    Session session(directory(), AtQuarter(first));
    EXPECT_EQ(session.Bill(first, count), "");
    session.Stop();
    return session.record;
  }

  void Spoil(int64_t page, char byte = '\xA5') const {
    std::fstream(database(), std::ios::in | std::ios::out).seekp((page - 1) * kPageBytes)
        << std::string(kPageBytes, byte);
  }
  int64_t RootOf(const std::string& name) const {
    const std::string sql = "SELECT rootpage FROM sqlite_master WHERE name = '" + name + "'";
    return sqlite::Connection(database(), "immutable=1").Number(sql.c_str());
  }

  // What a command finds in the store.
  struct Found {
    std::map<std::string, double> held;  // By user.
    std::vector<Gap> gaps;
    std::vector<RecordId> records;

    double Missing() const {
      double seconds = 0;
      for (const Gap& gap : gaps) seconds += gap.gpus * Seconds(gap.to - gap.from);
      return seconds;
    }
  };
  Found Find(const std::string& other_directory = "") const {
    Found found;
    const auto select = [&](sqlite::Connection& stored) {
      const ReportQuery query{.until = std::chrono::floor<Quarters>(AtQuarter(100'000)),
                              .keys = {"user"}};
      found = {.gaps = SelectGaps(stored, {WallTime(), WallTime::max()}),
               .records = SelectRecordIds(stored)};
      for (const Report::Row& row : SelectReport(stored, query, At(0)).rows)
        found.held[row.values.front()] += row.amounts.held;
    };
    EXPECT_TRUE(ReadStoredUsage(other_directory.empty() ? directory() : other_directory, select));
    return found;
  }

  static Gap Lost(int from_quarter, int to_quarter, int gpus = 1) {
    return {Gap::Kind::kLost, AtQuarter(from_quarter), AtQuarter(to_quarter), gpus};
  }

  // Every row of the tables, as text.
  std::vector<std::string> RowsOf(const std::vector<std::string>& tables) const {
    std::vector<std::string> rows;
    std::optional<sqlite::Connection> stored = OpenAtRest(database());
    for (const std::string& table : tables) {
      sqlite::Statement columns = stored->Prepare(
          "SELECT group_concat('quote(\"' || name || '\")', '||'',''||') FROM "
          "pragma_table_info(?)");
      columns.With(table).Step();
      auto select =
          stored->Prepare(fmt::format("SELECT {} FROM {}", columns.Text(0), table).c_str());
      while (select.Step()) rows.push_back(table + ": " + select.Text(0));
    }
    return rows;
  }

  // The state directory of release 0.2.0, as a kill left it.
  void CopyReleasedState() const {
    std::filesystem::remove_all(directory());
    std::filesystem::copy(GPUTALLY_SOURCE_DIR "/tests/e2e/released/0.2.0/state", directory());
  }
};

inline void PrintTo(const Gap& gap, std::ostream* out) {
  *out << fmt::format("quarters {:g} to {:g} on {} GPU(s)", Seconds(gap.from - At(0)) / 900,
                      Seconds(gap.to - At(0)) / 900, gap.gpus);
}

}  // namespace gputally
