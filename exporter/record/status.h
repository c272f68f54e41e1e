#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/node.h"
#include "record/board.h"
#include "record/json.h"

namespace gputally {

// A node at one moment. Members are named for their JSON keys, so a released one keeps its name.
// Words such as a GPU's state are text, since a later daemon may have more of them.
struct Status {
  using Number = std::optional<double>;
  using Whole = std::optional<int64_t>;
  using Text = std::optional<std::string>;

  struct Driver {
    std::string status, detail;
    Text version;  // Nothing unless it is up.
    bool failed = false;
    GPUTALLY_KEYS(Driver, status, version, detail, failed)
  };
  struct Memory {
    Whole physical_bytes, available_bytes, usable_bytes;
    Text usable_unknown_because;
    GPUTALLY_KEYS(Memory, physical_bytes, available_bytes, usable_bytes, usable_unknown_because)
  };
  struct Waiter {
    Owner owner;
    std::string pool;
    uint64_t gpus = 0, memory_bytes = 0;
    bool exclusive = false;
    double waiting_seconds = 0;
    std::vector<int> kept_gpus;
    GPUTALLY_KEYS(Waiter, owner, pool, gpus, memory_bytes, exclusive, waiting_seconds, kept_gpus)
  };
  struct PoolDevice {
    std::string device;
    std::optional<int> gpu;
    bool up = false;
    double busy_seconds = 0, backlog_seconds = 0;
    uint64_t picks = 0;
    GPUTALLY_KEYS(PoolDevice, device, gpu, up, busy_seconds, picks, backlog_seconds)
  };
  struct Pool {
    std::string name;
    std::vector<PoolDevice> devices;
    GPUTALLY_KEYS(Pool, name, devices)
  };
  struct Trouble {
    std::string title, explanation, remedy;
    WallTime since_timestamp_seconds;
    std::vector<Owner> owners;
    GPUTALLY_KEYS(Trouble, title, explanation, remedy, since_timestamp_seconds, owners)
  };
  struct Fault {
    std::string reason, detail;
    std::optional<int> code;
    WallTime since_timestamp_seconds;
    GPUTALLY_KEYS(Fault, reason, code, detail, since_timestamp_seconds)
  };
  struct Tenant {
    Owner owner;
    int mig_instance = kWholeGpu;
    Whole processes, memory_bytes, idle_memory_bytes;
    Number present_seconds, held_seconds, busy_seconds, idle_seconds;
    friend void Keys(JsonKeys& json, Tenant& value) {
      json.Labels(value.owner);
      json.OnlyIf(value.mig_instance != kWholeGpu, "mig_instance", value.mig_instance);
      GPUTALLY_MEMBER_KEYS(processes, memory_bytes, present_seconds, held_seconds, busy_seconds,
                           idle_seconds, idle_memory_bytes)
    }
  };
  struct Lease {
    Owner owner;
    uint64_t memory_bytes = 0;
    bool exclusive = false;
    double age_seconds = 0;
    friend void Keys(JsonKeys& json, Lease& value) {
      json.Labels(value.owner);
      GPUTALLY_MEMBER_KEYS(memory_bytes, exclusive, age_seconds)
    }
  };
  struct Weakness {
    std::string reason, explanation, remedy;
    WallTime since_timestamp_seconds;

    GPUTALLY_KEYS(Weakness, reason, explanation, remedy, since_timestamp_seconds)
  };

  struct Gpu {
    int gpu = 0, most_nvlinks_up = 0;
    std::string uuid, name, pci_bus_id, standing;
    bool up = false, healthy = false;
    Text state;
    std::vector<Trouble> troubles;
    std::vector<std::string> unhealthy_reasons;
    std::vector<Fault> faults;
    Whole memory_used_bytes, memory_total_bytes;
    Number recent_busy_ratio, temperature_celsius, power_watts, held_idle_seconds;
    std::vector<Tenant> owners;
    std::vector<Lease> leases;
    std::string serial;
    std::vector<Weakness> weaknesses;
    std::optional<TestResult> last_test;
    Number power_limit_watts, sm_clock_hertz;
    std::vector<std::string> slowed_by;
    Whole unexplained_memory_bytes;

    friend void Keys(JsonKeys& json, Gpu& value) {
      GPUTALLY_MEMBER_KEYS(gpu, uuid, name, pci_bus_id, up, healthy, state, standing, troubles,
                           unhealthy_reasons, faults, most_nvlinks_up, recent_busy_ratio,
                           memory_used_bytes, memory_total_bytes, temperature_celsius, power_watts,
                           held_idle_seconds, owners, leases)
      // A daemon of 0.2.0 sends none of these.
      GPUTALLY_LATER_KEYS(serial, weaknesses, last_test, power_limit_watts, sm_clock_hertz,
                          slowed_by, unexplained_memory_bytes)
    }
  };
  struct Process {
    int gpu = 0, pid = 0;
    std::optional<uint64_t> start_ticks;
    Owner owner;
    Whole memory_bytes;
    // The daemon knows neither the age nor the command. A client looks them up in /proc.
    bool looked_up = false;
    Number age_seconds;
    Text command;
    friend void Keys(JsonKeys& json, Process& value) {
      GPUTALLY_MEMBER_KEYS(gpu, pid)
      json.OnlyIf(!value.looked_up, "start_ticks", value.start_ticks);
      GPUTALLY_MEMBER_KEYS(owner, memory_bytes)
      if (!value.looked_up) return;
      GPUTALLY_MEMBER_KEYS(age_seconds, command)
    }
  };
  // Why stored faults and drains may be missing from `gpus`.
  struct Doubt {
    Text unreadable, lost;  // The causes.
    std::string explanation;
    GPUTALLY_KEYS(Doubt, unreadable, lost, explanation)
  };

  Driver driver;
  Whole pci_gpus;
  Memory host_memory;
  size_t waiting_jobs = 0;
  std::vector<Waiter> queue;
  std::vector<Pool> pools;
  std::vector<Gpu> gpus;
  std::optional<std::vector<Process>> processes;  // Only if they were asked for.
  std::optional<Doubt> record_doubt;
  std::optional<std::string> no_gpus_because;  // See Devices::WhyNoGpus.
  bool only_own = false;                       // Other users are left out.
  friend void Keys(JsonKeys& json, Status& value) {
    GPUTALLY_MEMBER_KEYS(driver, pci_gpus, host_memory, waiting_jobs, queue, pools, gpus)
    json.OnlyIf(value.processes.has_value(), "processes", value.processes);
    json.OnlyIf(value.record_doubt.has_value(), "record_doubt", value.record_doubt);
    json.OnlyIf(value.no_gpus_because.has_value(), "no_gpus_because", value.no_gpus_because);
    json.OnlyIf(value.only_own, "only_own", value.only_own);
  }
};

// `now` is the wall clock at Node::now.
Status StatusOf(const Node& node, WallTime now, bool with_processes);

// Its GPUs and their faults, as a store would remember them.
HealthRecord HealthRecordIn(const Status& status);

// What `gputally status` prints.
std::string StatusScreen(const Status& status);

}  // namespace gputally
