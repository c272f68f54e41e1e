#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/accounting/usage_record.h"
#include "model/devices/event.h"
#include "store/sqlite.h"

namespace gputally {

// One of the two is given.
struct ReceiptQuery {
  std::string id;    // A Slurm job, an array task, or "namespace/pod".
  std::string user;  // For that user's latest use of a GPU.
};

// All runs of a Slurm job, all containers of a pod, or one use by another owner.
struct Receipt {
  JobRecord job;  // With the labels that all of those share.
  std::map<BilledDevice, DeviceUse> uses;
  std::vector<Event>
      events;  // The Xids and faults of its GPUs while it ran: the first of each, in order.
};

// Nothing if there is no such job.
std::optional<Receipt> SelectReceipt(sqlite::Connection& database, const ReceiptQuery& query);
// Of the jobs that started last, newest first, with each run and each container apart.
std::vector<Receipt> SelectLatestReceipts(sqlite::Connection& database, int count);

}  // namespace gputally
