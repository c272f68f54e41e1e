#pragma once

#include <string>
#include <vector>

#include "model/accounting/usage_book.h"
#include "store/store.h"

namespace gputally {

// Fills a store with a made-up past, through the daemon's own way from bills to rows.
class HistoryWriter {
 public:
  explicit HistoryWriter(const std::string& directory)
      : store_({directory}, [](const StoreContents&) {}) {}

  // The owner had the GPU to itself, at that busy share. Give jobs in the order of their ends.
  void Use(const BilledDevice& gpu, const Owner& owner, WallTime from, WallTime to, double busy);
  void Idle(const BilledDevice& gpu, WallTime from, WallTime to);
  // Returns when all is on the disk.
  void Save(std::vector<Event> events = {});

 private:
  Store store_;
  UsageBook book_;
};

}  // namespace gputally
