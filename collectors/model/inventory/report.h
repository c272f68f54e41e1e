#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "model/accounting/owner.h"
#include "model/inventory/driver_status.h"
#include "model/inventory/reading.h"
#include "model/time.h"

// What the driver child tells the serving process.
namespace gputally {

// Sent every interval. After any status but kOk the child exits.
struct DriverReport {
  DriverStatus status = DriverStatus::kStarting;
  std::string detail;  // Why the status is not kOk.
  std::string version;
  std::string cuda_version;
  int gpus = 0;
};

struct GpuIdentity {
  int index = 0;
  std::string uuid;  // Empty if the GPU has never answered.
  std::string name;
  std::string pci_bus_id;
  std::string minor;
  std::string serial;
  std::string vbios;
};

struct GpuProcess {
  int pid = 0;
  int instance = kWholeGpu;
  std::optional<double> memory;
  ProcessIdentity identity;
  bool running = true;  // False if it left during the report's period.
  // The driver's estimate over that period, from 0 to 1. Nothing if its answer left the process
  // out, as it does with one that has exited. If it gave no answer, 0 for every process.
  std::optional<double> activity;
  // A display server, an MPS server or the like. It holds the GPU only while it works.
  bool background = false;
  std::optional<double> peak_memory;  // The most that it had earlier in the report's period.
};

// A stretch of time in which the same processes held the GPU.
struct Slice {
  Time start;
  Time end;
  bool listed = true;              // False if nobody knows who was there.
  std::vector<size_t> holders;     // Positions in Usage::processes.
  std::vector<size_t> candidates;  // Those who may have caused its busy time.
  double busy = 0;                 // Seconds.
  double joules = 0;               // Power, summed.
};

// Who was on a GPU since its previous report.
struct Usage {
  std::vector<GpuProcess> processes;
  std::vector<Slice> slices;
};

struct EnergyReading {
  std::optional<double> counter;  // The hardware's, in joules. Not read for every report.
  double estimate = 0;            // Power, summed since the previous report.
  std::optional<Time> read_at;    // Of the counter; a report can be held up long after that.
  bool after_failure = false;     // The previous attempt to read the counter failed.
};

struct MigReport {
  std::string uuid;
  std::string profile;
  Readings readings;
};

enum class GpuCondition { kAnswering, kLost, kAsleep };

// Increments count whatever the condition; the rest is valid only for kAnswering.
struct GpuReport {
  GpuIdentity identity;
  GpuCondition condition = GpuCondition::kAnswering;
  Readings readings;
  std::optional<EnergyReading> energy;
  std::map<int, Readings> links;
  std::optional<std::map<int, MigReport>> instances;  // By GPU instance id.
  Usage usage;
  std::optional<Duration> sample_cursor;  // The driver's time of the last sample counted.
  EnumArray<Reading, bool> repeated;      // Hardware counters, links' too, that were not read anew.
  bool unified_memory = false;            // It has no memory of its own, and uses the host's.
  // Readings that are absent because a call failed or gave an impossible value. Any other absent
  // one is not supported, or is switched off. kNvLinkUp stands for any link.
  EnumArray<Reading, bool> failed;
  // Why the watch for Xids, or GPM, does not work. Empty if it does; nothing if the GPU has none.
  std::optional<std::string> xid_failure;
  std::optional<std::string> gpm_failure;
};

struct XidReport {
  std::string uuid;
  int xid = 0;
};

// A GPU of collect.skip_gpus, of which nothing more will be heard.
struct SkippedGpu {
  int index = 0;
  std::string pci_address;  // Empty if that is not known.
};

// The child's last words, when a call into the library has crashed it.
struct CrashReport {
  int index = -1;  // Of the GPU that the call was about, if any.
  std::string call;
};

// A line for the log, to be written only the first time that its topic comes up.
struct Notice {
  std::string topic;
  std::string text;
};

// A GPU's identity comes ahead of its first report, which may never be finished.
using DriverMessage =
    std::variant<DriverReport, GpuIdentity, GpuReport, XidReport, SkippedGpu, CrashReport, Notice>;

}  // namespace gputally
