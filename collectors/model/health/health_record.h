#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/boards/board.h"
#include "model/health/reason.h"
#include "model/inventory/report.h"
#include "model/time.h"

namespace gputally {

// What gputally must remember about the GPUs when it is restarted.

struct Fault {
  Reason reason = Reason::kDown;
  int code = 0;        // The Xid or SXid; else 0.
  std::string detail;  // Such as the operator's reason for a drain.
  WallTime since;

  bool operator==(const Fault&) const = default;
};

struct KnownGpu {
  int number = 0;    // The `gpu` label.
  std::string uuid;  // Empty for one that has a fault, and has never told it.
  std::string name;
  std::string pci_bus_id;
  std::optional<double> energy_counter;  // The hardware's, in joules. It falls with a reset.
  int most_links = 0;                    // The most NVLinks that have been up at once.
  std::optional<WallTime> cured;         // When its Xids were last cured or cleared.
  std::vector<Fault> faults;
  // Whether a fall of the energy counter would prove a reset that came after all these faults.
  bool reset_is_provable = false;

  bool operator==(const KnownGpu&) const = default;
};

// A record's place in the kernel log of one boot.
struct LogPosition {
  uint64_t sequence = 0;
  Duration since_boot{0};

  bool operator==(const LogPosition&) const = default;
};

struct HealthRecord {
  std::string boot_id;
  std::string driver_version;
  std::optional<LogPosition> log_position;  // Of the last kernel record that was taken in.
  std::vector<KnownGpu> gpus;
  // Why faults and drains may have been lost from it; empty if none were. It stays until an
  // operator runs `clear-fault all`.
  std::string loss;
  BoardSet boards;

  bool operator==(const HealthRecord&) const = default;
};

}  // namespace gputally
