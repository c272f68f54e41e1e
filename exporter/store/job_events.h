#pragma once

#include <string>

#include "record/receipt.h"
#include "store/sqlite.h"

namespace gputally {

// One run's use of one GPU.
struct JobOnGpu {
  JobRecord job;
  std::string uuid;
  double present_seconds = 0;
  double unseen_seconds = 0;  // See Receipt.
  bool may_be_weak = true;    // False for schema 2, which has neither such events nor their index.
};

// Adds the Xids and faults that struck the job there to the receipt's events, keeping the first of
// each kind. Sets `ended_by` if one of them ended the receipt's job.
void AddJobEvents(sqlite::Connection& database, const JobOnGpu& use, Receipt& receipt);

}  // namespace gputally
