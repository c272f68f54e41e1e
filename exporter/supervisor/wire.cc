#include "supervisor/wire.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <tuple>

namespace gputally::wire {
namespace {

using Json = nlohmann::json;

// A structure travels as the array of its members. The structured binding must name each of them,
// so a member that is added to a structure and forgotten here fails to compile.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and a list of names.
#define GPUTALLY_MEMBERS(Type, ...)  \
  auto Members(Type& structure) {    \
    auto& [__VA_ARGS__] = structure; \
    return std::tie(__VA_ARGS__);    \
  }
// NOLINTEND(bugprone-macro-parentheses)

GPUTALLY_MEMBERS(OwnerPaths, procfs, pod_logs, container_logs)
GPUTALLY_MEMBERS(nvml::Handover, uuid, time, processes, sample_cursor)
GPUTALLY_MEMBERS(nvml::Options, library, epoch, interval, timeout, groups, let_sleep, sysfs, owners,
                 skip_gpus, quarantine, handovers)
GPUTALLY_MEMBERS(DriverReport, status, detail, version, cuda_version, gpus)
GPUTALLY_MEMBERS(GpuIdentity, index, uuid, name, pci_bus_id, minor, serial, vbios)
GPUTALLY_MEMBERS(Owner, user, slurm_job, k8s_namespace, pod, container, unit, account, array_task)
GPUTALLY_MEMBERS(ProcessId, pid, start_time)
GPUTALLY_MEMBERS(ProcessIdentity, owner, lineage, provisional, job)
GPUTALLY_MEMBERS(GpuProcess, pid, instance, memory, identity, running, activity, background,
                 peak_memory)
GPUTALLY_MEMBERS(Slice, start, end, listed, holders, candidates, busy, joules)
GPUTALLY_MEMBERS(Usage, processes, slices)
GPUTALLY_MEMBERS(EnergyReading, counter, estimate, read_at, after_failure)
GPUTALLY_MEMBERS(MigReport, uuid, profile, readings)
GPUTALLY_MEMBERS(GpuReport, identity, condition, readings, energy, links, instances, usage,
                 sample_cursor, repeated, unified_memory, failed, xid_failure, gpm_failure)
GPUTALLY_MEMBERS(XidReport, uuid, xid)
GPUTALLY_MEMBERS(SkippedGpu, index, pci_address)
GPUTALLY_MEMBERS(CrashReport, index, call)
GPUTALLY_MEMBERS(Notice, topic, text)

template <typename T>
concept Structure = requires(T& value) { Members(value); };

// Static members of one class, so that each overload can call all the others.
struct Codec {
  template <typename T>
  static Json Pack(const T& value) {
    if constexpr (Structure<T>) {
      return std::apply(
          [](const auto&... members) { return Json(Json::array_t{Pack(members)...}); },
          Members(const_cast<T&>(value)));
    } else {
      return value;
    }
  }
  template <typename T>
  static void Unpack(const Json& json, T& value) {
    if constexpr (Structure<T>) {
      size_t position = 0;
      std::apply([&](auto&... members) { (Unpack(json.at(position++), members), ...); },
                 Members(value));
    } else {
      json.get_to(value);
    }
  }

  static Json Pack(const Duration& value) { return value.count(); }
  static void Unpack(const Json& json, Duration& value) { value = Duration(json.get<int64_t>()); }

  static Json Pack(const Time& value) { return value.time_since_epoch().count(); }
  static void Unpack(const Json& json, Time& value) {
    value = Time(Clock::duration(json.get<int64_t>()));
  }

  template <typename T>
  static Json Pack(const std::optional<T>& value) {
    return value ? Pack(*value) : Json();
  }
  template <typename T>
  static void Unpack(const Json& json, std::optional<T>& value) {
    if (!json.is_null()) Unpack(json, value.emplace());
  }

  template <typename T>
  static Json Pack(const std::vector<T>& values) {
    Json json = Json::array();
    for (const T& value : values) json.push_back(Pack(value));
    return json;
  }
  template <typename T>
  static void Unpack(const Json& json, std::vector<T>& values) {
    for (const Json& element : json) Unpack(element, values.emplace_back());
  }

  template <typename T>
  static Json Pack(const std::map<int, T>& values) {
    Json json = Json::array();
    for (const auto& [key, value] : values) json.push_back(Json::array_t{key, Pack(value)});
    return json;
  }
  template <typename T>
  static void Unpack(const Json& json, std::map<int, T>& values) {
    for (const Json& entry : json) Unpack(entry.at(1), values[entry.at(0).get<int>()]);
  }

  // Key, value, key, value: most entries are unset, and are left out.
  template <typename Enum, typename T>
  static Json Pack(const EnumArray<Enum, T>& values) {
    Json json = Json::array();
    for (const Enum key : values.Keys()) {
      if (!values[key]) continue;
      json.push_back(key);
      json.push_back(Pack(values[key]));
    }
    return json;
  }
  template <typename Enum, typename T>
  static void Unpack(const Json& json, EnumArray<Enum, T>& values) {
    constexpr auto kKeys = EnumArray<Enum, T>::Keys();
    for (size_t i = 0; i < json.size(); i += 2) {
      Unpack(json.at(i + 1), values[kKeys.at(json.at(i).get<size_t>())]);
    }
  }
};

std::string Line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

template <size_t kIndex = 0>
DriverMessage UnpackAlternative(size_t index, const Json& json) {
  if constexpr (kIndex < std::variant_size_v<DriverMessage>) {
    if (index != kIndex) return UnpackAlternative<kIndex + 1>(index, json);
    DriverMessage message(std::in_place_index<kIndex>);
    Codec::Unpack(json, std::get<kIndex>(message));
    return message;
  } else {
    throw std::runtime_error("unknown kind of message");
  }
}

}  // namespace

std::string Encode(const nvml::Options& options) { return Line(Codec::Pack(options)); }

nvml::Options DecodeOptions(std::string_view line) {
  nvml::Options options;
  Codec::Unpack(Json::parse(line), options);
  return options;
}

std::string Encode(const DriverMessage& message) {
  Json json = Json::array({message.index()});
  json.push_back(std::visit([](const auto& value) { return Codec::Pack(value); }, message));
  return Line(json);
}

std::string_view EncodeCrash(int index, std::string_view call, CrashBuffer& buffer) {
  constexpr size_t kKind = 5;
  static_assert(std::is_same_v<std::variant_alternative_t<kKind, DriverMessage>, CrashReport>);
  const char* end =
      fmt::format_to_n(buffer.data(), buffer.size(), "[{},[{},\"{}\"]]\n", kKind, index, call).out;
  return {buffer.data(), end};
}

DriverMessage DecodeMessage(std::string_view line) {
  const Json json = Json::parse(line);
  return UnpackAlternative(json.at(0).get<size_t>(), json.at(1));
}

}  // namespace gputally::wire
