#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/accounting/usage_book.h"
#include "store/writer.h"

namespace gputally {

// Fills a store with a made-up past, through the daemon's own way from bills to rows.
class HistoryWriter {
 public:
  explicit HistoryWriter(const std::string& directory)
      : writer_({directory}, [](const StoreContents&) {}) {}
  HistoryWriter(const HistoryWriter&) = delete;
  HistoryWriter& operator=(const HistoryWriter&) = delete;
  ~HistoryWriter() { writer_.Close(); }

  // The owner had the GPU to itself, at that busy share. Give jobs in the order of their ends.
  void Use(const BilledDevice& gpu, const Owner& owner, WallTime from, WallTime to, double busy);
  void Idle(const BilledDevice& gpu, WallTime from, WallTime to);
  // Returns when all is on the disk.
  void Save(std::vector<Event> events = {});

 private:
  Writer writer_;
  UsageBook book_;
  std::map<Owner, JobRecord> jobs_;  // Those that may have more GPUs to come.
  JobId last_id_ = kNoJob;
};

}  // namespace gputally
