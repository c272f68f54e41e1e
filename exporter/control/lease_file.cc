#include "control/lease_file.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <system_error>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "record/json.h"
#include "sources/host/host.h"

namespace gputally {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;
constexpr size_t kMaxFileBytes = 32U << 20U;

// Start times and the monotonic clock mean nothing after a reboot.
std::string BootId() { return ReadBootId("/proc"); }

Json ToJson(const ProcessId& process) {
  return {{"pid", process.pid}, {"start_ticks", process.start_time}};
}

Json ToJson(const Lease& lease) {
  return {{"process", ToJson(lease.process)},
          {"uid", lease.uid},
          {"owner", LabelsOf(lease.owner)},
          {"gpus", lease.gpus},
          {"memory_bytes", lease.memory},
          {"exclusive", lease.exclusive},
          {"granted_monotonic_us",
           std::chrono::floor<Duration>(lease.start.time_since_epoch()).count()}};
}

ProcessId ProcessFrom(const Json& json) {
  return {json.at("pid").get<int>(), json.at("start_ticks").get<uint64_t>()};
}

Lease LeaseFrom(const Json& json) {
  Lease lease{.process = ProcessFrom(json.at("process"))};
  json.at("uid").get_to(lease.uid);
  lease.owner = OwnerFrom(json.at("owner"));
  json.at("gpus").get_to(lease.gpus);
  json.at("memory_bytes").get_to(lease.memory);
  json.at("exclusive").get_to(lease.exclusive);
  const Duration granted(json.at("granted_monotonic_us").get<int64_t>());
  const auto uptime = std::chrono::floor<Duration>(Clock::now().time_since_epoch());
  lease.start = Time(std::clamp(granted, Duration(0), uptime));
  return lease;
}

LeaseRecords Parse(const std::string& text) {
  const Json json = Json::parse(text);
  if (const int version = json.at("version").get<int>(); version != kFormatVersion) {
    throw std::runtime_error(fmt::format("its format version {} is not known", version));
  }
  LeaseRecords records;
  for (const Json& lease : json.at("leases").get_ref<const Json::array_t&>()) {
    records.leases.push_back(LeaseFrom(lease));
  }
  for (const Json& process : json.at("waiting").get_ref<const Json::array_t&>()) {
    records.waiting.push_back(ProcessFrom(process));
  }
  return json.at("boot_id").get<std::string>() == BootId() ? records : LeaseRecords();
}

}  // namespace

LeaseRecords LoadLeases(const std::string& path) {
  try {
    const std::optional<std::string> text = ReadFile(path, kMaxFileBytes);
    if (!text && errno == ENOENT) return {};
    if (!text) throw std::runtime_error(ErrorText(errno));
    return Parse(*text);
  } catch (const std::exception& error) {
    std::string aside = path + ".damaged";
    for (int n = 2; access(aside.c_str(), F_OK) == 0; ++n) {
      aside = fmt::format("{}.damaged.{}", path, n);
    }
    const bool moved = std::rename(path.c_str(), aside.c_str()) == 0;
    log::Error("the lease file {} is damaged ({}); starting with no leases, and {}", path,
               Printable(error.what()),
               moved ? "it is set aside as " + aside : "it cannot be moved");
    return {};
  }
}

void SaveLeases(const std::string& path, const LeaseRecords& records) {
  Json json = {{"version", kFormatVersion},
               {"boot_id", BootId()},
               {"leases", Json::array()},
               {"waiting", Json::array()}};
  for (const Lease& lease : records.leases) json["leases"].push_back(ToJson(lease));
  for (const ProcessId& process : records.waiting) json["waiting"].push_back(ToJson(process));
  const std::string text = json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';

  // No fsync: only a crash of the machine loses the file, and that ends every lease.
  if (!ReplaceFile(path, text)) throw std::system_error(errno, std::generic_category(), path);
}

}  // namespace gputally
