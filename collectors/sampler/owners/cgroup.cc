#include "sampler/owners/cgroup.h"

#include <algorithm>
#include <charconv>
#include <vector>

#include "base/text.h"
#include "model/accounting/owner.h"
#include "sampler/owners/label.h"

namespace gputally {
namespace {

bool ConsistsOf(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == std::string_view::npos;
}

// What lies between the prefix and the suffix; empty unless it has both.
std::string_view Between(std::string_view name, std::string_view prefix, std::string_view suffix) {
  if (!name.starts_with(prefix)) return {};
  name.remove_prefix(prefix.size());
  if (!name.ends_with(suffix)) return {};
  name.remove_suffix(suffix.size());
  return name;
}

// The same, if that is a number; else empty.
std::string_view NumberIn(std::string_view name, std::string_view prefix,
                          std::string_view suffix = "") {
  name = Between(name, prefix, suffix);
  return ConsistsOf(name, "0123456789") && name.size() <= 20 ? name : "";
}

std::string_view WithoutSuffix(std::string_view name, std::string_view suffix) {
  return name.ends_with(suffix) ? name.substr(0, name.size() - suffix.size()) : name;
}

std::string_view SlurmJob(std::string_view parent, std::string_view name) {
  if (parent.ends_with("slurmstepd.scope")) return IsSluid(name) ? name : NumberIn(name, "job_");
  const bool version1 =
      !NumberIn(parent, "uid_").empty() || parent == "slurm" || parent.starts_with("slurm_");
  return version1 ? NumberIn(name, "job_") : "";
}

// From "podUID", or from "ANYTHING-podUID.slice", where systemd has underscores for dashes.
std::string PodUid(std::string_view name) {
  const size_t at = name.rfind("pod");
  if (at == std::string_view::npos || (at > 0 && name[at - 1] != '-')) return {};
  std::string uid(WithoutSuffix(name.substr(at + 3), ".slice"));
  std::ranges::replace(uid, '_', '-');
  std::string digits = uid;
  const size_t dashes = std::erase(digits, '-');
  // A static pod's uid is a hash, with no dashes.
  return digits.size() == 32 && IsHex(digits) && (dashes == 4 || dashes == 0) ? uid : "";
}

// From "ID", "RUNTIME-ID" or "RUNTIME-ID.scope". A container's monitor (conmon) counts with it.
std::string_view ContainerId(std::string_view name) {
  name = WithoutSuffix(name, ".scope");
  name.remove_prefix(name.rfind('-') + 1);
  return name.size() == 64 && IsHex(name) ? name.substr(0, kShortIdDigits) : "";
}

// Undoes systemd's escapes: "web\x2d1" is "web-1".
std::string Unescaped(std::string_view name) {
  std::string text;
  while (!name.empty()) {
    unsigned char byte = 0;
    const bool escape =
        name.starts_with("\\x") && name.size() >= 4 &&
        std::from_chars(name.data() + 2, name.data() + 4, byte, 16).ptr == name.data() + 4 &&
        byte >= ' ';
    text += escape ? static_cast<char>(byte) : name.front();
    name.remove_prefix(escape ? 4 : 1);
  }
  return text;
}

// The name of the system container whose cgroup this is; else empty.
std::string SystemContainer(std::string_view parent, std::string_view name) {
  // LXC before version 4, and Proxmox.
  if (parent == "lxc" || parent == "lxc.payload") return std::string(name);
  // LXC, Incus and LXD; libvirt without systemd.
  for (const std::string_view found :
       {Between(name, "lxc.payload.", ""), Between(name, "", ".libvirt-lxc")}) {
    if (!found.empty()) return std::string(found);
  }
  const std::string_view service = Between(name, "systemd-nspawn@", ".service");
  if (!service.empty()) return Unescaped(service);
  if (parent != "machine.slice") return {};

  // Whatever registers with systemd-machined. Newer versions of systemd-nspawn drop the prefix, and
  // OpenVZ has only the container's id.
  if (name.ends_with(".service") || name.ends_with(".slice") || !ContainerId(name).empty())
    return {};
  if (name.starts_with("machine-")) name = Between(name, "machine-", "");
  std::string machine = Unescaped(WithoutSuffix(name, ".scope"));
  // The cgroups of a virtual machine are not ours to see, so its scope stays a unit.
  if (machine.starts_with("qemu-")) return {};
  // libvirt's is "lxc-PID-NAME", and the pid is new at each start.
  const size_t dash = machine.find('-', 4);
  if (dash != std::string::npos && !NumberIn(machine.substr(0, dash), "lxc-").empty()) {
    machine.erase(0, dash + 1);
  }
  return machine;
}

bool IsUnit(std::string_view name) {
  return name.ends_with(".service") || name.ends_with(".scope");
}

bool IsUserManager(std::string_view name) { return !NumberIn(name, "user@", ".service").empty(); }

// Empty for the units that say nothing about the work.
std::string UnitLabel(std::string_view name) {
  const bool login = name.starts_with("session-") && name.ends_with(".scope");
  if (login || name == "init.scope" || IsUserManager(name)) return {};
  // systemd puts an underscore before a name that could clash with a controller's file.
  if (name.starts_with('_')) name.remove_prefix(1);
  return LabelText(name);
}

std::vector<std::string_view> Components(std::string_view path) {
  std::vector<std::string_view> names;
  for (const std::string_view name : Split(WithoutSuffix(path, " (deleted)"), "/")) {
    if (name.find(".slice:") == std::string_view::npos) {
      names.push_back(name);
    } else {
      // A runtime that does not use systemd takes the kubelet's "SLICE:RUNTIME:ID" as one name.
      std::ranges::copy(Split(name, ":"), std::back_inserter(names));
    }
  }
  return names;
}

struct PathReading {
  CgroupPlace placement;
  int containers = 0;
};

PathReading ReadPath(std::string_view path) {
  PathReading reading;
  CgroupPlace& placement = reading.placement;
  bool named_by_user = false;
  bool in_unit = false;
  std::string_view parent;
  for (const std::string_view name : Components(path)) {
    const std::string_view container = ContainerId(name);
    const bool rootless = name.starts_with("libpod-") || name.starts_with("docker-");
    if (!container.empty() && (!named_by_user || rootless)) {
      placement.container_id = container;
      ++reading.containers;
    }
    const std::string machine = SystemContainer(parent, name);
    if (!machine.empty()) {
      std::string& nest = placement.system_container;
      if (!nest.empty()) nest += '/';
      nest = LabelText(nest.append(machine));
      placement.unit.clear();
      in_unit = false;
    }
    if (named_by_user) continue;
    if (placement.slurm_job.empty()) placement.slurm_job = SlurmJob(parent, name);
    if (placement.pod_uid.empty()) {
      placement.pod_uid = PodUid(name);
      // The innermost scheduler counts.
      if (!placement.pod_uid.empty()) placement.slurm_job.clear();
    }
    if (!in_unit && machine.empty() && IsUnit(name)) {
      in_unit = true;
      placement.unit = UnitLabel(name);
    }
    named_by_user = IsUserManager(name);
    parent = name;
  }
  return reading;
}

// systemd leaves a process where its parent was in the hierarchies that it does not manage.
int SayOnUnits(std::string_view controllers, std::string_view path) {
  if (path == "/") return 0;
  if (controllers == "name=systemd") return 3;
  return controllers.empty() ? 2 : 1;
}

}  // namespace

bool IsHex(std::string_view text) { return ConsistsOf(text, "0123456789abcdef"); }

std::optional<uid_t> SessionUser(std::string_view text) {
  for (const std::string_view line : Split(text, "\n")) {
    // Version 1's other controllers may have it where its parent was.
    if (!line.starts_with("0::") && line.find(":name=systemd:") == std::string_view::npos) continue;
    // A slice deeper down is a container's, whose uids are not this node's.
    for (const std::string_view name :
         Split(line.substr(line.find(':', line.find(':') + 1) + 1), "/")) {
      if (name == ".." || name == "user.slice") continue;
      for (const std::string_view number :
           {NumberIn(name, "user-", ".slice"), NumberIn(name, "user@", ".service")}) {
        if (const std::optional<uid_t> uid = ParseNumber<uid_t>(number)) return uid;
      }
      break;
    }
  }
  return std::nullopt;
}

CgroupPlace ParseCgroups(std::string_view text) {
  CgroupPlace result;
  int most_containers = 0;
  int most_say = 0;
  for (const std::string_view line : Split(text, "\n")) {
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string_view::npos) continue;
    const std::string_view path = line.substr(second + 1);
    const auto [found, containers] = ReadPath(path);
    if (result.slurm_job.empty()) result.slurm_job = found.slurm_job;
    if (result.pod_uid.empty()) result.pod_uid = found.pod_uid;
    if (containers > most_containers) {
      most_containers = containers;
      result.container_id = found.container_id;
    }
    if (found.system_container.size() > result.system_container.size()) {
      result.system_container = found.system_container;
    }
    const int say = SayOnUnits(line.substr(first + 1, second - first - 1), path);
    if (say > most_say || (say == most_say && result.unit.empty())) {
      most_say = say;
      result.unit = found.unit;
    }
  }
  if (!result.slurm_job.empty() || !result.pod_uid.empty() || !result.container_id.empty()) {
    result.unit.clear();
  }
  if (!result.pod_uid.empty() || !result.container_id.empty()) result.system_container.clear();
  return result;
}

}  // namespace gputally
