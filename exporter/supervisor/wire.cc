#include "supervisor/wire.h"

#include <nlohmann/json.hpp>
#include <tuple>

namespace gputally::wire {
namespace {

using Json = nlohmann::json;

// A structure travels as the array of its members.
auto Members(OwnerPaths& v) { return std::tie(v.procfs, v.pod_logs, v.container_logs); }
auto Members(nvml::Options& v) {
  return std::tie(v.library, v.epoch, v.interval, v.timeout, v.groups, v.let_sleep, v.sysfs,
                  v.owners);
}
auto Members(DriverReport& v) {
  return std::tie(v.status, v.detail, v.version, v.cuda_version, v.gpus);
}
auto Members(GpuIdentity& v) {
  return std::tie(v.index, v.uuid, v.name, v.pci_bus_id, v.minor, v.serial, v.vbios);
}
auto Members(Owner& v) {
  return std::tie(v.user, v.slurm_job, v.k8s_namespace, v.pod, v.container, v.unit);
}
auto Members(ProcessId& v) { return std::tie(v.pid, v.start_time); }
auto Members(ProcessIdentity& v) { return std::tie(v.owner, v.lineage); }
auto Members(GpuProcess& v) {
  return std::tie(v.pid, v.instance, v.memory, v.identity, v.running, v.activity);
}
auto Members(Slice& v) {
  return std::tie(v.start, v.end, v.listed, v.holders, v.suspects, v.busy, v.joules);
}
auto Members(Usage& v) { return std::tie(v.processes, v.slices); }
auto Members(EnergyReading& v) { return std::tie(v.counter, v.estimate); }
auto Members(MigReport& v) { return std::tie(v.uuid, v.profile, v.readings); }
auto Members(GpuReport& v) {
  return std::tie(v.identity, v.condition, v.readings, v.energy, v.links, v.instances, v.usage);
}
auto Members(XidReport& v) { return std::tie(v.uuid, v.xid); }
auto Members(Notice& v) { return std::tie(v.topic, v.text); }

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

DriverMessage DecodeMessage(std::string_view line) {
  const Json json = Json::parse(line);
  return UnpackAlternative(json.at(0).get<size_t>(), json.at(1));
}

}  // namespace gputally::wire
