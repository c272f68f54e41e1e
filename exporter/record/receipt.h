#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/accounting/usage_record.h"
#include "model/audience.h"
#include "record/event.h"

namespace gputally {

// One of `id` and `user` is given.
struct ReceiptQuery {
  std::string id;    // A Slurm job, an array task, or "namespace/pod".
  std::string user;  // For that user's latest use of a GPU.
  Audience audience{};
};

// All runs of a Slurm job, all containers of a pod, or one use by another owner.
struct Receipt {
  struct Gpu {
    BilledDevice device;
    DeviceUse use;  // None of its times is longer than `present`.
    std::optional<double> busy_ratio;
    std::optional<double> sm_active_ratio;
    std::optional<double> tensor_active_ratio;
  };

  JobRecord job;  // With the labels that all of those share.
  std::vector<Gpu> gpus;
  // The Xids and faults of its GPUs while it ran: the first of each, in order.
  std::vector<Event> events;
  std::vector<Event> weaknesses;  // The starts of those that may have slowed it.
  // The part of the job's `stopped_seconds` that does not count as held.
  double unbilled_seconds = 0;
  // If it ended while gputally was stopped: at most this long after the job's `end`.
  double unseen_seconds = 0;
  std::optional<Event> ended_by;  // The fault of a GPU that was lost or hung, if that ended it.
};

void Keys(JsonKeys& json, Receipt& receipt);

struct ReceiptAnswer {
  bool current = true;             // False if the store lacks the latest usage.
  double lag_seconds = 0;          // How long ago the GPU whose bills lag most was billed.
  std::optional<Receipt> receipt;  // Nothing if there is no such job.
  bool only_own = false;           // Other users' jobs were not looked at.
  friend void Keys(JsonKeys& json, ReceiptAnswer& value) {
    GPUTALLY_MEMBER_KEYS(current, lag_seconds, receipt)
    json.OnlyIf(value.only_own, "only_own", value.only_own);
  }
};

// Works out the ratios.
Receipt::Gpu ReceiptGpu(const BilledDevice& device, DeviceUse use);

// All below use the local time zone. The first two are what `gputally job` prints.
std::string ReceiptJson(const Receipt& receipt);
std::string ReceiptText(const Receipt& receipt);

// Plain sentences on what went wrong or to waste, safe for a terminal.
std::vector<std::string> FindingsIn(const Receipt& receipt);

// The parts of that. One about a GPU starts with "GPU".
std::vector<std::string> FindingsOn(const Receipt::Gpu& gpu, const Receipt& receipt);
std::vector<std::string> StopFindingsIn(const Receipt& receipt);
std::vector<std::string> EventFindingsIn(const Receipt& receipt);

// "21.3 Wh" or "1.20 kWh"; "2", or "2 (MIG 1g.10gb)"; "its power cap and heat".
std::string EnergyCell(double joules);
std::string DeviceCell(const BilledDevice& device);
std::string ThrottlingCauses(const DeviceUse& use);

// Its table: the titles, and then a row for each GPU.
std::vector<std::vector<std::string>> ReceiptCells(const Receipt& receipt);

}  // namespace gputally
