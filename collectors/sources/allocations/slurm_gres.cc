#include "sources/allocations/slurm_gres.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <utility>

#include "base/file.h"
#include "base/text.h"
#include "sources/allocations/slurm_lists.h"
#include "sources/host/host.h"

namespace gputally::slurm {
namespace {

using Kind = SlurmOrder::Kind;

struct DeviceFile {
  int minor = 0;
  std::string type;
};

SlurmOrder Unclear(std::string doubt) {
  return {.kind = Kind::kUnclear, .doubt = std::move(doubt)};
}

std::string ValueIn(const ConfLine& line, const std::string& key) {
  const auto found = line.find(key);
  return found == line.end() ? "" : found->second;
}

// From "/dev/nvidia[0-2,5]" or "/dev/nvidia0,/dev/nvidia1".
std::optional<std::vector<int>> MinorsIn(std::string_view files) {
  constexpr std::string_view kPrefix = "/dev/nvidia";
  std::vector<int> minors;
  for (std::string_view file : SplitList(files)) {
    if (!file.starts_with(kPrefix)) return std::nullopt;
    file.remove_prefix(kPrefix.size());
    if (file.starts_with('[') && file.ends_with(']')) file = file.substr(1, file.size() - 2);
    const std::optional<std::vector<int>> more = ParseRanges(file);
    if (!more) return std::nullopt;
    minors.insert(minors.end(), more->begin(), more->end());
  }
  return minors;
}

// Slurm takes gres.conf's files for each part of Gres= in turn, up to its count, and drops the
// rest. What remains in `declared` has no file.
std::vector<DeviceFile> TakeDeclared(std::vector<DeviceFile> files,
                                     std::vector<DeclaredGpus>& declared) {
  std::vector<DeviceFile> taken;
  for (DeclaredGpus& wanted : declared) {
    for (auto file = files.begin(); file != files.end() && wanted.count > 0;) {
      if (!wanted.type.empty() && file->type != wanted.type) {
        ++file;
        continue;
      }
      taken.push_back({file->minor, wanted.type});
      --wanted.count;
      file = files.erase(file);
    }
  }
  std::erase_if(declared, [](const DeclaredGpus& each) { return each.count == 0; });
  return taken;
}

// Slurm looks for these words anywhere in the value. `full` tries NVML first.
Kind KindOfDetection(const std::string& value) {
  const auto has = [&](const char* word) { return value.find(word) != std::string::npos; };
  if (has("full") || has("nvml")) return Kind::kNvml;
  return has("nvidia") ? Kind::kNvidia : Kind::kFiles;
}

// Empty if slurm.conf cannot be read, which leaves other checks in its place.
std::vector<DeclaredGpus> ReadDeclared(const std::filesystem::path& path, std::string_view node) {
  try {
    const std::string text = ReadFile(path, kMaxConfBytes).value_or("");
    return DeclaredIn(ParseConf(text, path.parent_path()), node);
  } catch (const std::runtime_error&) {
    return {};
  }
}

}  // namespace

std::vector<DeclaredGpus> ParseDeclared(std::string_view gres) {
  std::vector<DeclaredGpus> declared;
  for (const std::string_view item : SplitList(gres)) {
    const std::string text = LowerCase(item.substr(0, item.find('(')));
    std::vector<std::string_view> parts = Split(text, ":");
    std::erase(parts, "no_consume");
    if (parts.empty() || parts.front() != "gpu") continue;
    const std::optional<uint16_t> count = ParseNumber<uint16_t>(parts.back());
    if (count) parts.pop_back();
    const std::string type(parts.size() > 1 ? parts[1] : "");
    auto same = std::ranges::find(declared, type, &DeclaredGpus::type);
    if (same == declared.end()) same = declared.insert(same, {.type = type});
    same->count += count.value_or(1);
  }
  return declared;
}

std::vector<DeclaredGpus> DeclaredIn(const std::vector<ConfLine>& lines, std::string_view node) {
  std::string by_default;
  for (const ConfLine& line : lines) {
    const std::string names = ValueIn(line, "nodename");
    const std::string gres = line.contains("gres") ? line.at("gres") : by_default;
    if (LowerCase(names) == "default") by_default = gres;
    if (HasHost(names, node)) return ParseDeclared(gres);
  }
  return {};
}

SlurmOrder OrderIn(const std::vector<ConfLine>& lines, std::string_view node,
                   std::vector<DeclaredGpus> declared) {
  std::string detect_everywhere;
  std::string detect_here;
  std::vector<DeviceFile> files;
  bool names_nodes = false;
  bool names_this_node = false;
  for (const ConfLine& line : lines) {
    const bool local = line.contains("nodename");
    names_nodes |= local;
    if (local && !HasHost(line.at("nodename"), node)) continue;
    names_this_node |= local;
    if (line.contains("autodetect")) {
      (local ? detect_here : detect_everywhere) = LowerCase(line.at("autodetect"));
    }
    if (LowerCase(ValueIn(line, "name")) != "gpu") continue;
    const std::optional<std::vector<int>> minors = MinorsIn(ValueIn(line, "file"));
    if (!minors || line.contains("multiplefiles")) {
      return Unclear("gres.conf names GPUs by other files than /dev/nvidiaN");
    }
    for (const int minor : *minors) files.push_back({minor, LowerCase(ValueIn(line, "type"))});
  }

  const std::string& detect = detect_here.empty() ? detect_everywhere : detect_here;
  SlurmOrder order{.kind = KindOfDetection(detect)};
  if (order.kind == Kind::kFiles && files.empty()) {
    if (names_nodes && !names_this_node) {
      return Unclear(
          fmt::format("gres.conf has no node {} (see owners.slurm_node)", Printable(node)));
    }
    if (detect.empty() || detect == "off") return {};
    return Unclear(
        fmt::format("AutoDetect={} in gres.conf finds no NVIDIA GPU", Printable(detect)));
  }
  if (!declared.empty()) {
    files = TakeDeclared(std::move(files), declared);
    order.declared = std::move(declared);
  } else if (order.kind == Kind::kFiles && !std::ranges::is_sorted(files, {}, &DeviceFile::minor)) {
    return Unclear(
        "gres.conf does not list the device files in rising order, and the node's Gres= was not "
        "found in slurm.conf");
  }
  for (DeviceFile& file : files) {
    order.names.push_back(fmt::format("nvidia{}", file.minor));
    order.types.push_back(std::move(file.type));
  }
  return order;
}

SlurmOrder ReadGres(const std::string& path, std::string_view node) {
  std::vector<std::filesystem::path> paths = {"/etc/slurm/gres.conf", "/run/slurm/conf/gres.conf"};
  std::filesystem::path slurm_conf;
  if (const char* variable = std::getenv("SLURM_CONF")) {
    slurm_conf = variable;
    paths = {slurm_conf.parent_path() / "gres.conf"};
  }
  if (!path.empty()) paths = {path};
  for (const std::filesystem::path& each : paths) {
    const std::optional<std::string> text = ReadFile(each, kMaxConfBytes);
    if (!text && errno == ENOENT && path.empty()) continue;
    if (!text) return Unclear(CannotAccess("read", each.string()).what());
    if (slurm_conf.empty()) slurm_conf = each.parent_path() / "slurm.conf";
    try {
      return OrderIn(ParseConf(*text, each.parent_path()), node, ReadDeclared(slurm_conf, node));
    } catch (const std::runtime_error& error) {
      return Unclear(error.what());
    }
  }
  return {};
}

bool InterleavesMig(std::string_view version) {
  const std::vector<std::string_view> words = Split(version, " \n");
  if (words.size() != 2 || !words[0].starts_with("slurm")) return false;
  std::vector<int> numbers;
  for (const std::string_view part : Split(words[1], ".-")) {
    numbers.push_back(ParseNumber<int>(part).value_or(0));
  }
  return numbers.size() >= 3 && numbers < std::vector{23, 2, 7};
}

}  // namespace gputally::slurm
