#pragma once

#include "model/vocabulary.h"

namespace gputally {

// Something that gputally reads, and whose failure it reports as gputally_source_up.
enum class Source {
  kMeminfo,
  kCgroup,
  kPci,
  kNvml,
  kCuda,
  kJobMap,
  kSlurm,
  kKernelLog,
  kState,
  kControlSocket,
  kXidEvents,
  kGpm,
  kCount
};

inline constexpr Term<Source> kSources[] = {
    {Source::kMeminfo, "meminfo", "The host's memory.", "Check path.procfs."},
    {Source::kCgroup, "cgroup", "The memory limit of memory.cgroup.",
     "Check that the cgroup exists under path.sysfs."},
    {Source::kPci, "pci", "The GPUs on the PCI bus.", "Check path.sysfs."},
    {Source::kNvml, "nvml", "The NVIDIA driver.", "See the driver's status."},
    {Source::kCuda, "cuda", "Each GPU's CUDA properties.",
     "Run gputally-cuda-probe by hand, or switch off collect.cuda."},
    {Source::kJobMap, "job_map", "The files in owners.job_map_dir.",
     "Mend the file that the log names."},
    {Source::kSlurm, "slurm", "Slurm's answers about the jobs on this node.",
     "The log says what Slurm did not tell."},
    {Source::kKernelLog, "kernel_log", "The kernel's Xid and SXid records.",
     "Give gputally the log as the service does, or set path.kmsg to nothing."},
    {Source::kState, "state", "The store, which remembers faults, drains, GPUs, events and usage.",
     "The log says what is wrong with state.directory."},
    {Source::kControlSocket, "control_socket",
     "The socket through which check, drain and the other commands reach the daemon.",
     "The log says why control.socket cannot be made; it is tried again every second."},
    {Source::kXidEvents, "xid_events", "NVML's Xid events, for each GPU that offers them.",
     "The log names the call that fails; it is tried again."},
    {Source::kGpm, "gpm", "The activity counters (GPM) of each GPU that has them.",
     "The log names the call that fails; it is tried again. Or switch off collect.gpm."},
};
static_assert(IsComplete(kSources));

constexpr const Term<Source>& TermOf(Source source) {
  return kSources[static_cast<size_t>(source)];
}

}  // namespace gputally
