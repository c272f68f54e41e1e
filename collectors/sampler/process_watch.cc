#include "sampler/process_watch.h"

#include <filesystem>
#include <utility>

namespace gputally {
namespace {

constexpr double kLargestDesktopBytes = 512 << 20;
// On an H200 the server has 66 MiB.
constexpr double kLargestMpsServerBytes = 128 << 20;

// False if that cannot be told. The kernel gives the host's namespace a fixed inode.
bool HasOwnPidNamespace(const std::string& procfs) {
  std::error_code error;
  const std::filesystem::path link = std::filesystem::read_symlink(procfs + "/self/ns/pid", error);
  return !error && link != "pid:[4026531836]";
}

// A process picks its own name, so an MPS server must also be too small to hold a job's CUDA
// context. The kernel cuts `program` to 15 bytes.
bool IsBackground(const GpuProcess& process, std::string_view program) {
  return process.memory &&
         ((process.background && *process.memory <= kLargestDesktopBytes) ||
          (program.starts_with("nvidia-cuda-mps") && *process.memory <= kLargestMpsServerBytes));
}

}  // namespace

ProcessWatch::ProcessWatch(OwnerResolver* owners, const std::string& procfs)
    : owners_(owners), hidden_(owners != nullptr && HasOwnPidNamespace(procfs)) {}

bool ProcessWatch::Observe(Time now, std::optional<std::vector<GpuProcess>> processes,
                           double joules, bool refresh) {
  listed_ = processes.has_value();
  if (processes) {
    FindOwners(*processes, refresh);
    if (!processes->empty()) hidden_.NoteProcess();
    if (hidden_.suspected()) processes.reset();
  }
  return timeline_.Observe(now, processes, joules);
}

void ProcessWatch::FindOwners(std::vector<GpuProcess>& processes, bool refresh) {
  std::vector<int> pids;
  pids.reserve(processes.size());
  for (const GpuProcess& process : processes) pids.push_back(process.pid);
  if (refresh || pids != pids_) identities_ = owners_->Resolve(pids, &programs_);
  pids_ = std::move(pids);
  for (size_t i = 0; i < processes.size(); ++i) {
    processes[i].identity = identities_[i];
    processes[i].background = IsBackground(processes[i], programs_[i]);
  }
}

// A process can leave before its owner's name has been found. The serving process then holds back
// its usage, and needs the name from a later report.
void ProcessWatch::AddLateNames(std::vector<GpuProcess>& processes, Time now) {
  for (const GpuProcess& process : processes) {
    if (!process.running && process.identity.provisional) unnamed_.emplace_back(process, now);
  }
  for (auto& [process, left] : std::exchange(unnamed_, {})) {
    process.identity = owners_->Recall(process.pid);
    if (!process.identity.provisional) {
      processes.push_back(std::move(process));
    } else if (now - left < kLongestWaitForName) {
      unnamed_.emplace_back(std::move(process), left);
    }
  }
}

void ProcessWatch::Fill(GpuReport& report, Time now,
                        const std::function<void(Usage&)>& add_activity) {
  if (listed_ && empty()) hidden_.NoteEmptyList(report.readings, now);
  const bool shared = timeline_.IsShared();
  report.usage = timeline_.Take();
  if (shared) add_activity(report.usage);
  AddLateNames(report.usage.processes, now);
  if (!listed_ || hidden_.suspected()) return;

  double count = 0;
  std::optional<double> memory = 0;
  for (const GpuProcess& process : report.usage.processes) {
    if (!process.running) continue;
    ++count;
    memory = memory && process.memory ? std::optional(*memory + *process.memory) : std::nullopt;
  }
  report.readings[Reading::kProcesses] = count;
  // With unified memory the board has no figures of its own.
  if (report.unified_memory) report.readings[Reading::kMemoryUsed] = memory;
}

}  // namespace gputally
