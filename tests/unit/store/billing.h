#pragma once

#include <fmt/core.h>

#include "base/text.h"
#include "model/accounting/usage_book.h"
#include "store/receipt.h"
#include "store/usage_report.h"
#include "unit/model/simulated_gpu.h"
#include "unit/store/fixture.h"

namespace gputally {

inline Quarter QuarterAt(WallTime time) { return std::chrono::floor<Quarters>(time); }

// A daemon's way from the GPUs to the store, in simulated time that starts at `start`.
class Biller {
 public:
  // The node was booted a month before At(0), and its steady clock runs on from Biller to Biller.
  // Its wall clock is wrong by `clock_error`.
  Biller(const StoreOptions& options, WallTime start, Duration clock_error = {},
         const std::string& boot_id = "boot")
      : node(NodeAt(Time(std::chrono::days(30) + (start - At(0))))), store(options) {
    EXPECT_TRUE(store.Opened());
    SetClockError(clock_error);
    StoredUsage stored = store.usage();
    stored.gpus = {gpu.uuid(), other.uuid()};
    book.Recall(stored);
    node.accounting().Recall(std::move(stored), boot_id, /*anew=*/false, moment());
    node.accounting().StreamBillsTo([this](const Bill& bill) { Post(bill); });
  }

  void SetClockError(Duration error) {
    gpu.wall_offset = other.wall_offset = At(0) - WallTime(std::chrono::days(30)) + error;
  }

  void Post(const Bill& bill) {
    book.Follow(node.accounting().TakeNews(bill.reported));
    book.Post(bill);
  }

  Moment moment() const { return {gpu.now(), now()}; }
  WallTime now() const { return At(gpu.now()).wall + gpu.wall_offset; }

  void Run(int seconds, double ratio, double other_ratio = 0) {
    while (seconds-- > 0) {
      gpu.Run(1, ratio);
      other.Run(1, other_ratio);
    }
  }
  void Save() {
    book.Follow(node.accounting().TakeNews(node.accounting().Dated(moment())));
    store.SaveUsage(book.Take());
  }

  static Node NodeAt(Time time) {
    Node fresh = NodeWithOwners(
        {.retain = std::chrono::hours(1), .max_series = 2, .interval = std::chrono::seconds(1)});
    fresh.Advance(time);
    return fresh;
  }

  Node node;
  SimulatedGpu gpu{node, 0};
  SimulatedGpu other{node, 1};
  UsageBook book;
  TestStore store;
};

class UsageTest : public StoreTest {
 protected:
  Report ReportBy(std::vector<std::string> keys,
                  ReportQuery query = {.until = QuarterAt(At(0)) + std::chrono::days(999)},
                  WallTime now = At(0)) const {
    query.keys = std::move(keys);
    sqlite::Connection database = OpenBesideWriter(directory());
    return SelectReport(database, query, now);
  }

  std::optional<Receipt> ReceiptOf(const ReceiptQuery& query) const {
    sqlite::Connection database = OpenBesideWriter(directory());
    return SelectReceipt(database, query);
  }

  // Such as "ada 60 30 6000 1": the values, seconds held and busy, joules, and jobs.
  static std::vector<std::string> Lines(const Report& report) {
    std::vector<std::string> lines;
    for (const Report::Row& row : report.rows) {
      const Amounts& sum = row.amounts;
      lines.push_back(fmt::format("{} {:.8g} {:.8g} {:.8g} {}", Join(row.values, ","), sum.held,
                                  sum.busy, sum.joules, row.jobs));
    }
    return lines;
  }
};

}  // namespace gputally
