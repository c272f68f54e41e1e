#include "config/keys.h"

#include <chrono>

#include "config/pools.h"

namespace gputally {

std::vector<Key> KeysOf(Settings& settings) {
  using namespace std::chrono_literals;
  auto& [web, collect, health, state, memory, path, owners, billing, cluster, control, scheduler,
         compat, log] = settings;
  return {
      {"web.listen_address", ListenAddressField(web.listen_address),
       "Where to serve HTTP. With no host, on every address; with port 0, on a free port."},
      {"web.allow", AddressRangesField(web.allow),
       "The clients that may connect. An empty list admits everyone. Those that are listed see "
       "names, unless owners.visibility is own."},
      {"web.trusted", AddressRangesField(web.trusted),
       "The clients that see names, such as users, jobs and pods. With owners.visibility own, the "
       "default is nobody."},
      {"web.token_file", OptionalPathField(web.token_file),
       "A file with a bearer token. A client that sends it sees names."},
      {"web.config.file", OptionalPathField(web.config_file),
       "A file of TLS and password settings, in the format that Prometheus exporters share."},

      {"collect.interval", DurationField(collect.interval, 100ms, 1h),
       "How often the GPUs and the host are read. A scrape reads nothing itself."},
      {"collect.timeout", DurationField(collect.timeout, 100ms, 1h),
       "A GPU that is silent this much longer than the interval is down."},
      {"collect.let_sleep", SwitchField(collect.let_sleep),
       "Leave runtime-suspended GPUs asleep, rather than wake them to be read."},
      {"collect.skip_gpus", GpuNamesField(collect.skip_gpus),
       "GPUs to leave alone: they are not read, not scheduled, and not counted as missing."},
      {"collect.cuda", SwitchField(collect.cuda), "Export each GPU's CUDA device properties."},
      {"collect.ecc", SwitchField(collect.ecc),
       "Export ECC errors, remapped rows, retired pages and the recovery action."},
      {"collect.xid", SwitchField(collect.xid), "Export Xid errors."},
      {"collect.throttle", SwitchField(collect.throttle),
       "Export throttle reasons, time spent throttled and temperature thresholds."},
      {"collect.modes", SwitchField(collect.modes),
       "Export the performance state, the compute, persistence and ECC modes, and board info."},
      {"collect.pcie", SwitchField(collect.pcie),
       "Export the PCIe link's generation, lanes and replays, and with collect.gpm its traffic."},
      {"collect.nvlink", SwitchField(collect.nvlink), "Export NVLink state, traffic and errors."},
      {"collect.video", SwitchField(collect.video), "Export encoder and decoder utilization."},
      {"collect.gpm", SwitchField(collect.gpm),
       "Export SM, tensor, floating-point and DRAM activity, on GPUs that have GPM."},
      {"collect.mig", SwitchField(collect.mig), "Export MIG instances."},

      {"health.ignore_xids", XidsField(health.ignore_xids, /*with_sxids=*/true),
       "Xids, and NVSwitch's five-digit SXids, that are counted but never make a GPU unfit."},
      {"health.fault_xids", XidsField(health.fault_xids, /*with_sxids=*/false),
       "Xids that always make a GPU unfit."},

      {"health.expect_gpus", CountField(health.expect_gpus, 0, 256),
       "How many GPUs the node should have, without skipped ones. Fewer is a fault. With 0, those "
       "that were seen before are expected."},
      {"state.directory", OptionalPathField(state.directory),
       "Where faults, drains, events and usage are kept. If it cannot be written, "
       "$XDG_STATE_HOME/gputally is used. Empty keeps nothing."},
      {"state.retain", DurationField(state.retain, 1h, 3650 * 24h),
       "How long events, usage and names are kept."},
      {"state.max_size", SizeField(state.max_size, uint64_t{1} << 20U),
       "When the database outgrows this, its oldest records are dropped."},

      {"memory.fraction", FractionField(memory.fraction),
       "The share of host memory reported as usable, as 0.8 or 80%. It is advice, not an "
       "enforced cap."},
      {"memory.cgroup", CgroupField(memory.cgroup),
       "The workload's cgroup (v1 or v2), such as /system.slice/x.service. Its tightest limit "
       "caps the memory that the fraction is taken of."},

      {"path.procfs", PathField(path.procfs), "Where the host's /proc is mounted."},
      {"path.sysfs", PathField(path.sysfs), "Where the host's /sys is mounted."},
      {"path.pod_logs", PathField(path.pod_logs),
       "The kubelet's pod log directory, whose entries name pods and namespaces."},
      {"path.container_logs", PathField(path.container_logs),
       "The kubelet's container log directory, whose entries name containers."},
      {"path.nvml", PathField(path.nvml),
       "The NVML library. The dynamic loader searches for a name with no slash."},
      {"path.cuda_probe", OptionalPathField(path.cuda_probe),
       "The gputally-cuda-probe program. Empty means beside the gputally binary."},
      {"path.kmsg", OptionalPathField(path.kmsg),
       "The kernel log, which is read for Xids; or a FIFO or file of its records, one a line. "
       "Empty means not to read it."},
      {"path.slurm", OptionalPathField(path.slurm),
       "The directory of scontrol and squeue. Empty means that they are on the PATH."},
      {"path.gres_conf", OptionalPathField(path.gres_conf),
       "Slurm's gres.conf, which tells its order of the GPUs. Empty means beside $SLURM_CONF, or "
       "else in /etc/slurm or /run/slurm/conf."},

      {"owners.enabled", SwitchField(owners.enabled),
       "Attribute GPU time, energy and memory to those who use them."},
      {"owners.visibility", VisibilityField(owners.visibility),
       "Whose jobs and usage a local user sees. Root and the daemon's user always see all."},
      {"owners.labels", SubsetField(owners.labels, Settings::Owners().labels),
       "The labels that tell owners apart. Leave out user to export no user names."},
      {"owners.settle", DurationField(owners.settle, 0s, 24h),
       "A new owner's counters show 0 this long, so that a scrape sees them start. Keep it above "
       "the scrape interval."},
      {"owners.retain", DurationField(owners.retain, 0s, 7 * 24h),
       "An owner's counters stay this long after it has gone."},
      {"owners.max_series", CountField(owners.max_series, 1, 1'000'000),
       "The most pairs of owner and GPU to export. The rest are counted together as \"other\"."},
      {"owners.job_map_dir", OptionalPathField(owners.job_map_dir),
       "A directory that says which jobs hold which GPUs, in dcgm-exporter's job-mapping format."},
      {"owners.slurm", SwitchField(owners.slurm),
       "Ask Slurm for the user, account and GPUs of each job whose cgroup appears."},
      {"owners.slurm_node", HostNameField(owners.slurm_node),
       "Slurm's name for this node. Empty means the short host name."},
      {"owners.slurm_gpus", SlurmGpusField(owners.slurm_gpus),
       "The node's GPUs in Slurm's order, such as [nvidia2, nvidia0]. Needed only if the log says "
       "that the order cannot be told."},

      {"billing.time_zone", TimeZoneField(billing.time_zone),
       "The time zone of calendar months. Empty means this machine's."},
      {"cluster.nodes", HostListField(cluster.nodes),
       "The GPU nodes that commands ask. Empty means those that cluster.prometheus scrapes."},
      {"cluster.prometheus", UrlField(cluster.prometheus),
       "The Prometheus that scrapes the nodes, which then gives each month's bill."},
      {"cluster.http_config_file", OptionalPathField(cluster.http_config_file),
       "A file of credentials and TLS settings for Prometheus and the nodes."},
      {"control.socket", SocketField(control.socket),
       "The Unix socket by which the other commands reach the daemon. Empty means no socket."},

      {"scheduler.pools", PoolsField(scheduler.pools),
       "Pools of devices to schedule on, besides \"default\", which holds every GPU."},

      {"compat.dcgm", SwitchField(compat.dcgm), "Also export metrics under dcgm-exporter's names."},

      {"log.level", LevelField(log.level), "The least severe messages to log."},
  };
}

std::string FlagName(std::string_view key) {
  std::string name = "--";
  for (const char c : key) name += c == '_' ? '-' : c;
  return name;
}

std::string VariableName(std::string_view key) {
  std::string name = "GPUTALLY_";
  for (const char c : key) name += c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : '_';
  return name;
}

}  // namespace gputally
