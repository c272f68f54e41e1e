#pragma once

#include <sys/types.h>

#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "fake_nvml/fake_gpu.h"
#include "support/temp_dir.h"

namespace gputally {

// A process as /proc shows it.
struct HostProcess {
  int pid = 0;
  uid_t uid = 0;
  std::string cgroup = "0::/";  // The lines of its cgroup file.
  int parent = 0;
  uint64_t start_time = 1000;
  std::string name = "job";  // The kernel keeps 15 bytes of it.
};

// A machine in a temporary directory: GPUs behind a fake NVML library, a stand-in for the CUDA
// probe, /proc, /sys and the pod log folders. It outlives any process that uses it, and any user
// may use it. Needs no GoogleTest. Not thread-safe.
class FakeNode {
 public:
  struct Options {
    int gpus = 1;
    std::chrono::microseconds sample_period = std::chrono::milliseconds(200);
    unsigned machine = 0;  // Nodes that differ in it have no UUID or serial number in common.
  };
  static constexpr uint64_t kPhysicalMemory = 512 * kGiB;
  static constexpr uint64_t kAvailableMemory = 384 * kGiB;

  FakeNode() : FakeNode(Options()) {}
  explicit FakeNode(const Options& options);

  // The settings that point gputally at this node, by their YAML keys.
  std::map<std::string, std::string> Settings() const;

  // Holds proc/, sys/, pods/ and containers/.
  const TempDir& files() const { return files_; }
  std::string library() const { return files_ / "libnvidia-ml.so.1"; }
  std::string kernel_log() const { return files_ / "dev/kmsg"; }
  std::string state_directory() const { return files_ / "var"; }
  // What the library holds open once it is initialized.
  std::string device_file() const { return files_ / fake::kDeviceFile; }

  FakeGpu& gpu(int index) { return gpus_.at(index); }
  std::deque<FakeGpu>& gpus() { return gpus_; }
  // On the bus at once, and in a library from its next initialization.
  FakeGpu& AddGpu();
  void SetSuspended(int index, bool suspended);
  // Changes only /sys. FakeGpu::SetListed does the same for the driver.
  void SetOnBus(int index, bool on);
  // Each changes /sys and /proc, and takes the GPU off the driver's list unless `driver` is nvidia.
  void BindDriver(int index, const std::string& driver);
  void MakeTooOld(int index);
  void HideFromContainer(int index);

  // Gives a new boot id, reloads the driver, empties the kernel log, and has the energy counters
  // and volatile ECC counters start again. Injected faults and all other readings stay.
  void Reboot();
  // Appends a record to the kernel log. The priority is facility * 8 + level.
  void LogKernel(std::string_view message, int priority = 4);
  // Only in the log; FakeGpu::RaiseXid sends NVML's event.
  void LogXid(const FakeGpu& gpu, unsigned xid,
              std::string_view rest = "pid=1, name=python, fault");

  // Faults here strike calls on every GPU, and those that name none.
  FaultPanel& driver() { return driver_; }
  uint64_t Calls(Function function = Function::kEvery) const;
  // These take effect when the library is next loaded.
  void InstallLibrary(const std::vector<Function>& missing_symbols = {});
  void RemoveLibrary();
  // Libraries that are initialized answer UNINITIALIZED from now on.
  void ReloadDriver(std::string_view version = "580.178.04");
  // A process that has the library loaded never ends by exit() or dlclose().
  void HangAtExit() { state_->exit_hangs = true; }

  // The GPUs that CUDA lists, in its order; by default all, in NVML's. Each is an H100 but for its
  // constant memory, which is 65536 plus its index.
  void SetCudaOrder(const std::vector<int>& indexes);
  void SetCudaError(std::string_view name, std::string_view obstacle = "");
  // Makes the probe these shell commands. AddGpu and the two above undo that.
  void SetProbeScript(std::string_view commands);
  int ProbeRuns() const;

  // Adds or replaces an entry in /proc. FakeGpu::AddProcess puts it on a GPU.
  void AddProcess(const HostProcess& process);
  // Shows a real process in the fake /proc.
  void MirrorProcess(int pid);
  // From /proc and from every GPU.
  void EndProcess(int pid);
  void AddPod(std::string_view k8s_namespace, std::string_view pod, std::string_view uid,
              std::string_view container, std::string_view container_id);

 private:
  struct Unmap {
    void operator()(fake::State* state) const;
  };
  void StartKernel();
  void ShowInProc(int index, bool shown);
  void SetProbeReport(std::string_view lines);

  Options options_;
  TempDir files_;
  std::unique_ptr<fake::State, Unmap> state_;
  FaultPanel driver_;
  std::deque<FakeGpu> gpus_;
  uint64_t kernel_records_ = 0;
};

}  // namespace gputally
