#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "base/log.h"

namespace gputally {

inline constexpr char kDefaultConfigFile[] = "/etc/gputally/gputally.yaml";
inline constexpr char kDefaultPort[] = ":19835";
inline constexpr char kSystemSocket[] = "/run/gputally/gputally.sock";

// Every setting, with its default. A member's path is its YAML key.
struct Settings {
  using Duration = std::chrono::microseconds;

  struct Web {
    std::string listen_address = kDefaultPort;
    std::vector<std::string> allow;  // Address ranges; empty admits everyone.
    std::vector<std::string> trusted = {"127.0.0.1", "::1"};  // See also Owners::visibility.
    std::string token_file;
    std::string config_file;  // web.config.file
  } web;

  struct Collect {
    Duration interval = std::chrono::seconds(5);
    Duration timeout = std::chrono::seconds(10);
    bool let_sleep = false;
    std::vector<std::string> skip_gpus;  // As they were written.
    bool cuda = true;
    bool ecc = true;
    bool xid = true;
    bool throttle = true;
    bool modes = true;
    bool pcie = true;
    bool nvlink = true;
    bool video = true;
    bool gpm = true;
    bool mig = true;
  } collect;

  struct Health {
    std::vector<int> ignore_xids;
    std::vector<int> fault_xids;
    int expect_gpus = 0;
  } health;

  struct State {
    std::string directory = "/var/lib/gputally";
    Duration retain = std::chrono::days(400);
    uint64_t max_size = uint64_t{1} << 30U;
  } state;

  struct Memory {
    double fraction = 1;
    std::string cgroup;
  } memory;

  struct Path {
    std::string procfs = "/proc";
    std::string sysfs = "/sys";
    std::string pod_logs = "/var/log/pods";
    std::string container_logs = "/var/log/containers";
    std::string nvml = "libnvidia-ml.so.1";
    std::string cuda_probe;  // Empty: beside the gputally binary.
    std::string kmsg = "/dev/kmsg";
    std::string slurm;      // Empty: its programs are on the PATH.
    std::string gres_conf;  // Empty: where Slurm keeps it.
  } path;

  enum class Visibility { kAll, kOwn };

  struct Owners {
    bool enabled = true;
    Visibility visibility =
        Visibility::kAll;  // With kOwn, web.trusted is empty unless it is given.
    std::vector<std::string> labels = {"user",      "account", "slurm_job", "array_task",
                                       "namespace", "pod",     "container", "unit"};
    Duration settle = std::chrono::seconds(75);
    Duration retain = std::chrono::minutes(5);
    int max_series = 1000;
    std::string job_map_dir;
    bool slurm = true;
    std::string slurm_node;
    std::vector<std::string> slurm_gpus;

    bool are_private() const { return visibility == Visibility::kOwn; }
  } owners;

  struct Billing {
    std::string time_zone;  // Empty: the node's.
  } billing;

  struct Cluster {
    std::string nodes;  // As ExpandHosts takes it.
    std::string prometheus;
    std::string http_config_file;

    bool is_configured() const { return !nodes.empty() || !prometheus.empty(); }
  } cluster;

  struct Control {
    std::string socket = kSystemSocket;
  } control;

  // Holds either `devices` numbered devices, or the GPUs named by UUID or index.
  struct Pool {
    std::string name;
    int devices = 0;
    std::vector<std::string> gpus;
  };
  struct Scheduler {
    std::vector<Pool> pools;  // Without "default".
  } scheduler;

  struct Compat {
    bool dcgm = false;
  } compat;

  struct Log {
    gputally::log::Level level = gputally::log::Level::kInfo;
  } log;
};

}  // namespace gputally
