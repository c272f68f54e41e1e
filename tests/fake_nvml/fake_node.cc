#include "fake_nvml/fake_node.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>
#include <system_error>

#include "base/file.h"
#include "base/unique_fd.h"
#include "support/tested_build.h"

namespace gputally {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kH100Properties = R"(major 9
minor 0
totalGlobalMem 85017493504
sharedMemPerBlock 49152
regsPerBlock 65536
warpSize 32
memPitch 2147483647
maxThreadsPerBlock 1024
maxThreadsDim.x 1024
maxThreadsDim.y 1024
maxThreadsDim.z 64
maxGridSize.x 2147483647
maxGridSize.y 65535
maxGridSize.z 65535
clockRate 1980000
textureAlignment 512
deviceOverlap 1
multiProcessorCount 132
kernelExecTimeoutEnabled 0
unifiedAddressing 1
l2CacheSize 52428800
memoryClockRate 2619000
memoryBusWidth 5120
maxThreadsPerMultiProcessor 2048
)";

fake::State* MapState(const std::string& path) {
  const UniqueFd file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  void* memory = MAP_FAILED;
  if (file && fchmod(file.get(), 0666) == 0 && ftruncate(file.get(), sizeof(fake::State)) == 0) {
    memory = mmap(nullptr, sizeof(fake::State), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  }
  if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), path);
  return static_cast<fake::State*>(memory);
}

std::string PciDirectory(const FakeGpu& gpu) { return "sys/bus/pci/devices/" + gpu.pci_bus_id(); }

}  // namespace

void FakeNode::Unmap::operator()(fake::State* state) const { munmap(state, sizeof *state); }

FakeNode::FakeNode(const Options& options)
    : options_(options), state_(MapState(files_ / fake::kStateFile)), driver_(state_->board) {
  files_.Write(fake::kDeviceFile, "");
  files_.Write("proc/meminfo",
               fmt::format("MemTotal: {} kB\nMemFree: 1024 kB\nMemAvailable: {} kB\n",
                           kPhysicalMemory / 1024, kAvailableMemory / 1024));
  for (const char* directory : {"sys/bus/pci/devices", "pods", "containers"}) {
    fs::create_directories(files_ / directory);
  }
  chmod(files_.Write("probe-runs", "").c_str(), 0666);
  chmod(files_
            .Write("probe", fmt::format("#!/bin/sh\necho >>{0}/probe-runs\n. {0}/probe-script\n",
                                        files_.path()))
            .c_str(),
        0755);
  fs::create_directory(state_directory());
  chmod(state_directory().c_str(), 0777);
  StartKernel();
  SetCudaError("cudaErrorNoDevice");
  state_->cuda_version = 13000;
  ReloadDriver();
  InstallLibrary();
  for (int i = 0; i < options.gpus; ++i) AddGpu();
}

std::map<std::string, std::string> FakeNode::Settings() const {
  return {{"path.procfs", files_ / "proc"},   {"path.sysfs", files_ / "sys"},
          {"path.pod_logs", files_ / "pods"}, {"path.container_logs", files_ / "containers"},
          {"path.nvml", library()},           {"path.cuda_probe", files_ / "probe"},
          {"path.kmsg", kernel_log()},        {"state.directory", state_directory()}};
}

FakeGpu& FakeNode::AddGpu() {
  const int index = static_cast<int>(gpus_.size());
  if (index == fake::kMaxGpus) throw std::length_error("too many fake GPUs");
  FakeGpu& gpu = gpus_.emplace_back(*state_, index, options_.sample_period);
  gpu.SetText(&Readings::uuid,
              gpu.uuid().replace(13, 4, fmt::format("{:04x}", 0xfa4e + options_.machine)));
  gpu.SetText(&Readings::serial, fmt::format("1650{:04}{:05}", options_.machine, index));
  SetOnBus(index, true);
  std::vector<int> all(gpus_.size());
  std::iota(all.begin(), all.end(), 0);
  SetCudaOrder(all);
  return gpu;
}

void FakeNode::SetSuspended(int index, bool suspended) {
  files_.Write(PciDirectory(gpu(index)) + "/power/runtime_status",
               suspended ? "suspended\n" : "active\n");
}

void FakeNode::SetOnBus(int index, bool on) {
  const std::string directory = PciDirectory(gpu(index));
  if (!on) {
    fs::remove_all(files_ / directory);
    return;
  }
  SetSuspended(index, false);
  files_.Write(directory + "/class", "0x030200\n");
  files_.Write(directory + "/vendor", "0x10de\n");
}

void FakeNode::BindDriver(int index, const std::string& driver) {
  const std::string link = files_ / (PciDirectory(gpu(index)) + "/driver");
  fs::remove(link);
  if (!driver.empty()) fs::create_symlink("../../drivers/" + driver, link);
  gpu(index).SetListed(driver == "nvidia");
  if (driver == "nvidia") ShowInProc(index, true);
}

void FakeNode::MakeTooOld(int index) {
  BindDriver(index, "");
  files_.Write(PciDirectory(gpu(index)) + "/device", "0x128b\n");  // A GeForce GT 710.
  ShowInProc(index, false);
}

void FakeNode::HideFromContainer(int index) {
  BindDriver(index, "nvidia");
  ShowInProc(index, false);
  gpu(index).SetListed(false);
}

void FakeNode::ShowInProc(int index, bool shown) {
  const std::string directory = files_ / ("proc/driver/nvidia/gpus/" + gpu(index).pci_bus_id());
  fs::create_directories(directory);
  if (!shown) fs::remove(directory);
}

void FakeNode::StartKernel() {
  std::random_device random;
  files_.Write("proc/sys/kernel/random/boot_id",
               fmt::format("{:08x}-b007-4000-8000-0000{:08x}\n", random(), random()));
  // In place, so that a reader that has it open sees later records.
  std::ofstream(kernel_log(), std::ios::trunc).close();
  chmod(kernel_log().c_str(), 0644);
  kernel_records_ = 0;
}

void FakeNode::Reboot() {
  StartKernel();
  ReloadDriver(std::string(state_->driver_version));
  for (FakeGpu& gpu : gpus_) {
    gpu.SetEnergyCounter(1);  // No real board reads 0.
    gpu.Update([](Readings& readings) {
      for (auto& errors : readings.ecc_errors) errors[nvml::kEccVolatile] = 0;
    });
  }
}

void FakeNode::LogKernel(std::string_view message, int priority) {
  const auto uptime = std::chrono::floor<std::chrono::microseconds>(
      std::chrono::steady_clock::now().time_since_epoch());
  std::string record = fmt::format("{},{},{},-;", priority, ++kernel_records_, uptime.count());
  // The kernel escapes these, so that a message stays on one line.
  for (const unsigned char byte : message) {
    const bool plain = byte >= ' ' && byte <= '~' && byte != '\\';
    record += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("\\x{:02x}", byte);
  }
  const UniqueFd log(open(kernel_log().c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (!log || !WriteAll(log.get(), record + "\n")) {
    throw std::system_error(errno, std::generic_category(), kernel_log());
  }
}

void FakeNode::LogXid(const FakeGpu& gpu, unsigned xid, std::string_view rest) {
  LogKernel(
      fmt::format("NVRM: Xid (PCI:0000:{:02x}:00): {}, {}", gpu.readings().pci_bus, xid, rest));
}

uint64_t FakeNode::Calls(Function function) const {
  uint64_t calls = driver_.Calls(function);
  for (const FakeGpu& gpu : gpus_) calls += gpu.Calls(function);
  return calls;
}

void FakeNode::InstallLibrary(const std::vector<Function>& missing_symbols) {
  const std::string built = InTestedBuild("tests/fake_nvml/libfake_nvml.so", GPUTALLY_FAKE_LIBRARY);
  std::optional<std::string> bytes = ReadFile(built, kGiB);
  if (!bytes) throw std::system_error(errno, std::generic_category(), built);
  for (const Function function : missing_symbols) {
    const std::string name = std::string(fake::kSymbols[static_cast<int>(function)]) + '\0';
    for (size_t at = bytes->find(name); at != std::string::npos; at = bytes->find(name, at)) {
      (*bytes)[at + name.size() - 2] = '$';
    }
  }
  files_.Write("libnvidia-ml.so.1", *bytes);
}

void FakeNode::RemoveLibrary() { fs::remove(library()); }

void FakeNode::ReloadDriver(std::string_view version) {
  ++state_->driver_loads;
  state_->sequence.Write([&] { CopyText(state_->driver_version, version); });
}

void FakeNode::SetCudaOrder(const std::vector<int>& indexes) {
  std::string lines;
  for (const int index : indexes) {
    lines += fmt::format("device {}\nname NVIDIA H100 80GB HBM3\ntotalConstMem {}\n{}",
                         gpu(index).uuid(), 65536 + index, kH100Properties);
  }
  SetProbeReport(lines);
}

void FakeNode::SetCudaError(std::string_view name, std::string_view obstacle) {
  SetProbeReport(fmt::format("error {}\n", name) +
                 (obstacle.empty() ? "" : fmt::format("obstacle {}\n", obstacle)));
}

void FakeNode::SetProbeReport(std::string_view lines) {
  SetProbeScript("exec cat " + files_.Write("probe-report",
                                            fmt::format("gputally-cuda-probe 1\n{}end\n", lines)));
}

void FakeNode::SetProbeScript(std::string_view commands) { files_.Write("probe-script", commands); }

int FakeNode::ProbeRuns() const { return static_cast<int>(fs::file_size(files_ / "probe-runs")); }

void FakeNode::AddProcess(const HostProcess& process) {
  const std::string directory = fmt::format("proc/{}", process.pid);
  if (fs::is_symlink(files_ / directory)) fs::remove(files_ / directory);
  // A reader that finds stat must find the rest of the same process.
  fs::remove(files_ / directory + "/stat");
  files_.Write(directory + "/cgroup", process.cgroup + "\n");
  files_.Write(directory + "/status",
               fmt::format("Name:\t{3:.15}\nPid:\t{0}\nPPid:\t{1}\nUid:\t{2}\t{2}\t{2}\t{2}\n",
                           process.pid, process.parent, process.uid, process.name));
  files_.Write(
      directory + "/stat",
      fmt::format("{0} ({3:.15}) S {1} {0} {0} 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 {2} 4096 1 0\n",
                  process.pid, process.parent, process.start_time, process.name));
}

void FakeNode::MirrorProcess(int pid) {
  const std::string link = files_ / fmt::format("proc/{}", pid);
  fs::remove_all(link);
  fs::create_directory_symlink(fmt::format("/proc/{}", pid), link);
}

void FakeNode::EndProcess(int pid) {
  for (FakeGpu& gpu : gpus_) gpu.RemoveProcess(pid);
  fs::remove_all(files_ / fmt::format("proc/{}", pid));
}

void FakeNode::AddPod(std::string_view k8s_namespace, std::string_view pod, std::string_view uid,
                      std::string_view container, std::string_view container_id) {
  files_.Write(fmt::format("pods/{}_{}_{}/{}/0.log", k8s_namespace, pod, uid, container), "");
  files_.Write(
      fmt::format("containers/{}_{}_{}-{}.log", pod, k8s_namespace, container, container_id), "");
}

}  // namespace gputally
