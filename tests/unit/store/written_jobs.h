#pragma once

#include <string>
#include <utility>
#include <vector>

#include "store/gap_table.h"
#include "store/receipt.h"
#include "store/schema.h"
#include "store/usage_report.h"
#include "store/usage_tables.h"
#include "unit/store/fixture.h"

namespace gputally {

// For tests of what is read from a store: they write its rows themselves. Times are since At(0).
class WrittenJobsTest : public testing::Test {
 protected:
  WrittenJobsTest() : database(temp_ / "gputally.db", "mode=rwc") {
    database.Execute("PRAGMA synchronous = OFF");
    Migrate(database);
  }

  // Held, present and observed for that long, with a process that keeps it busy.
  static DeviceUse Use(double seconds) {
    return {.amounts = {seconds, seconds},
            .present = seconds,
            .observed = seconds,
            .had_process = true};
  }

  // A row of a job that has ended, on GPU 0. Its usage is dated at its start.
  void Write(const Owner& owner, Duration start, Duration end, const DeviceUse& use,
             double stopped_seconds = 0) {
    const BilledDevice device{.uuid = "GPU-0"};
    UsageBatch batch;
    UsageBatch::JobUsage& job = batch.jobs[++last_id_];
    job.record = {.id = last_id_,
                  .owner = owner,
                  .start = At(0) + start,
                  .end = At(0) + end,
                  .stopped_seconds = stopped_seconds};
    job.uses[device] = use;
    job.quarters[{std::chrono::floor<Quarters>(job.record.start), device}] = use.amounts;
    AddBatch(database, last_id_, batch, {});
  }
  void Write(const Owner& owner, Duration start, Duration end) {
    Write(owner, start, end, Use(Seconds(end - start)));
  }

  // On GPU 0.
  void WriteEvent(Duration time, Event event) {
    event.time = At(0) + time;
    event.gpu = 0;
    event.uuid = "GPU-0";
    InsertEvents(database, NextEventId(database), {std::move(event)});
  }

  Receipt ReceiptOf(std::string id) { return SelectReceipt(database, {std::move(id)}).value(); }
  std::vector<std::string> Findings(std::string id) { return FindingsIn(ReceiptOf(std::move(id))); }

 private:
  TempDir temp_;
  int64_t last_id_ = 0;

 protected:
  sqlite::Connection database;
};

}  // namespace gputally
