#include "sources/nvml/processes.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <span>

#include "sources/nvml/scalars.h"

namespace gputally::nvml {
namespace {

using ListFunction = Function<Return(Device, unsigned*, ProcessInfo*)>;

constexpr unsigned kFirstCapacity = 64;
constexpr unsigned kMaxProcesses = 65536;
constexpr unsigned kMaxPid = 1U << 22U;
constexpr Duration kClockSlack = std::chrono::seconds(1);
// Some 535 drivers write records of this size, whatever their header says.
constexpr size_t kWideRecord = 32;

// As Board::Check, but the log names our limit if that is what the answer did not fit.
bool CheckList(Board& board, std::string_view call, Return result) {
  if (result != kInsufficientSize) return board.Check(call, result);
  return board.Check(fmt::format("{}, at the limit of {} processes", call, kMaxProcesses), result);
}

bool IsPlausible(const ProcessInfo& record) {
  const auto is_instance = [](unsigned id) { return id == kNoInstance || id < 256; };
  return record.pid > 0 && record.pid <= kMaxPid && is_instance(record.gpu_instance_id) &&
         is_instance(record.compute_instance_id);
}

std::vector<ProcessInfo> PlausibleRecords(std::span<const ProcessInfo> buffer, unsigned count,
                                          size_t stride) {
  std::vector<ProcessInfo> records;
  for (size_t i = 0; i < count; ++i) {
    ProcessInfo record{};
    std::memcpy(&record, std::as_bytes(buffer).data() + i * stride, sizeof record);
    if (IsPlausible(record)) records.push_back(record);
  }
  return records;
}

std::optional<std::vector<ProcessInfo>> ReadList(Board& board, Device device,
                                                 const ListFunction& newer,
                                                 const ListFunction& older) {
  const ListFunction& list = newer.address != nullptr ? newer : older;
  std::vector<ProcessInfo> buffer;
  unsigned capacity = 0;
  unsigned count = 0;
  Return result = kInsufficientSize;
  while (result == kInsufficientSize && capacity < kMaxProcesses) {
    capacity = std::min(std::max({kFirstCapacity, 2 * capacity, count}), kMaxProcesses);
    buffer.assign(capacity * kWideRecord / sizeof(ProcessInfo) + 1, {});
    count = capacity;
    result = list(device, &count, buffer.data());
  }
  if (!CheckList(board, list.name, result)) return std::nullopt;
  count = std::min(count, capacity);

  std::vector<ProcessInfo> records = PlausibleRecords(buffer, count, sizeof(ProcessInfo));
  if (records.size() < count) {
    std::vector<ProcessInfo> wide = PlausibleRecords(buffer, count, kWideRecord);
    if (wide.size() == count) return wide;
    board.CountInvalid();
    // Nothing but garbage is no proof that the GPU is free.
    if (records.empty()) return std::nullopt;
  }
  return records;
}

struct Lists {
  std::vector<ProcessInfo> records;  // A process may have several.
  std::set<unsigned> computing;      // The pids that are there for more than graphics.
};

// A board without compute processes has no MPS server, and so no MPS clients.
std::optional<Lists> ReadLists(Board& board, Device device) {
  const Library& nvml = board.nvml();
  auto records = ReadList(board, device, nvml.DeviceGetComputeRunningProcesses_v3,
                          nvml.DeviceGetComputeRunningProcesses_v2);
  if (!records) return std::nullopt;
  const auto append = [&](const ListFunction& newer, const ListFunction& older) {
    if (const auto more = ReadList(board, device, newer, older)) {
      records->insert(records->end(), more->begin(), more->end());
    }
  };
  if (!records->empty()) {
    append(nvml.DeviceGetMPSComputeRunningProcesses_v3,
           nvml.DeviceGetMPSComputeRunningProcesses_v2);
  }
  std::set<unsigned> computing;
  for (const ProcessInfo& record : *records) computing.insert(record.pid);
  append(nvml.DeviceGetGraphicsRunningProcesses_v3, nvml.DeviceGetGraphicsRunningProcesses_v2);
  return Lists{std::move(*records), std::move(computing)};
}

// Nothing if the call fails. `since` is on the driver's clock.
std::optional<std::vector<ProcessUtilization>> ReadUtilization(Board& board, Duration since) {
  const auto& function = board.nvml().DeviceGetProcessUtilization;
  const unsigned long long start = std::max(since, Duration(0)).count();
  std::vector<ProcessUtilization> entries;
  unsigned count = 0;
  Return result = kInsufficientSize;
  while (result == kInsufficientSize && entries.size() < kMaxProcesses) {
    count = std::clamp<size_t>(std::max<size_t>(count, 2 * entries.size()), 256, kMaxProcesses);
    entries.assign(count, {});
    result = function(board.handle(), entries.data(), &count, start);
  }
  // kNotFound is an answer: none of the processes that are still there did anything.
  if (!CheckList(board, function.name, result) && result != kNotFound) return std::nullopt;
  entries.resize(result == kSuccess ? std::min<size_t>(count, entries.size()) : 0);
  // The count may exceed what was filled in.
  std::erase_if(entries, [&](const ProcessUtilization& entry) {
    return entry.pid == 0 || entry.timestamp < start;
  });
  return entries;
}

// For a GPU without a sample buffer, which is what shows the driver's clock. If the newest
// per-process entry cannot have been dated by the wall clock, it is taken for the present.
Duration GuessDriverTime(Board& board, Duration wall) {
  constexpr Duration kOldestEntry = std::chrono::seconds(30);
  Duration newest(0);
  if (const auto entries = ReadUtilization(board, Duration(0))) {
    for (const ProcessUtilization& entry : *entries) {
      if (entry.sm <= 100) newest = std::max(newest, Duration(entry.timestamp));
    }
  }
  const bool fits = newest >= wall - kOldestEntry && newest <= wall + kClockSlack;
  return fits || newest == Duration(0) ? wall : newest;
}

}  // namespace

std::optional<std::vector<GpuProcess>> ListProcesses(Board& board,
                                                     const std::multimap<int, Device>& instances) {
  // Only root may list a MIG board's processes, but anybody may list an instance's.
  const std::multimap<int, Device> whole = {{kWholeGpu, board.handle()}};
  std::vector<GpuProcess> processes;
  for (const auto& [instance, device] : instances.empty() ? whole : instances) {
    std::optional<Lists> lists = ReadLists(board, device);
    if (!lists) return std::nullopt;
    std::vector<ProcessInfo>& records = lists->records;
    std::ranges::sort(records, {}, &ProcessInfo::pid);
    const auto repeats = std::ranges::unique(records, {}, &ProcessInfo::pid);
    records.erase(repeats.begin(), repeats.end());
    for (const ProcessInfo& record : records) {
      GpuProcess process{.pid = static_cast<int>(record.pid), .instance = instance};
      if (record.used_memory != kValueNotAvailable) {
        process.memory = board.Within(record.used_memory, kMaxMemoryBytes);
      }
      process.background = !lists->computing.contains(record.pid);
      processes.push_back(std::move(process));
    }
  }
  return processes;
}

void ReadActivity(Board& board, const SampleClock& clock, Time since,
                  std::vector<GpuProcess>& processes) {
  Duration correction(0);
  if (!clock.known()) {
    const Duration wall = clock.At(Clock::now());
    correction = GuessDriverTime(board, wall) - wall;
  }
  const auto entries = ReadUtilization(board, clock.At(since) + correction);
  const Duration now = clock.At(Clock::now());

  bool complete = entries.has_value();
  std::map<unsigned, std::pair<double, int>> sums;
  for (const ProcessUtilization& entry : entries.value_or(std::vector<ProcessUtilization>())) {
    const Duration time(entry.timestamp);
    if (entry.sm > 100 || time < Duration(0) || time - now - kClockSlack > correction) {
      board.CountInvalid();
      complete = false;
      continue;
    }
    sums[entry.pid].first += entry.sm / 100.0;
    ++sums[entry.pid].second;
  }
  for (GpuProcess& process : processes) {
    const auto sum = sums.find(process.pid);
    if (!complete) {
      process.activity = 0;
    } else if (sum != sums.end()) {
      process.activity = sum->second.first / sum->second.second;
    }
  }
}

}  // namespace gputally::nvml
