#include "sources/allocations/slurm_gres.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <optional>

#include "base/file.h"
#include "base/text.h"
#include "sources/allocations/slurm_lists.h"

namespace gputally::slurm {
namespace {

using Kind = SlurmOrder::Kind;
using Line = std::map<std::string, std::string>;

Gres Unclear(std::string doubt) { return {{.kind = Kind::kUnclear, .doubt = std::move(doubt)}}; }

// Keys in lower case. A backslash at the end of a line continues it.
std::vector<Line> LinesOf(std::string_view text) {
  std::vector<Line> lines;
  bool continues = false;
  for (std::string_view line : Split(text, "\r\n")) {
    line = Trim(line.substr(0, line.find('#')));
    if (!continues) lines.emplace_back();
    continues = line.ends_with('\\');
    for (const std::string_view word : Split(line, " \t\\")) {
      const size_t sign = std::min(word.find('='), word.size());
      std::string value(word.substr(std::min(sign + 1, word.size())));
      std::erase(value, '"');
      lines.back()[LowerCase(word.substr(0, sign))] = value;
    }
  }
  return lines;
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

std::vector<std::string> NamesOf(const std::vector<int>& minors) {
  std::vector<std::string> names;
  names.reserve(minors.size());
  for (const int minor : minors) names.push_back(fmt::format("nvidia{}", minor));
  return names;
}

}  // namespace

Gres ParseGres(std::string_view text, std::string_view node) {
  std::string detect_everywhere;
  std::string detect_here;
  std::vector<int> gpus;
  std::vector<std::string> types;
  bool names_nodes = false;
  bool names_this_node = false;
  for (Line& line : LinesOf(text)) {
    if (line.contains("include")) return Unclear("gres.conf includes another file");
    const bool local = line.contains("nodename");
    names_nodes |= local;
    if (local && !HasHost(line["nodename"], node)) continue;
    names_this_node |= local;
    if (line.contains("autodetect")) {
      (local ? detect_here : detect_everywhere) = LowerCase(line["autodetect"]);
    }
    if (LowerCase(line["name"]) != "gpu") continue;
    const std::optional<std::vector<int>> minors = MinorsIn(line["file"]);
    if (!minors || line.contains("multiplefiles")) {
      return Unclear("gres.conf names GPUs by other files than /dev/nvidiaN");
    }
    gpus.insert(gpus.end(), minors->begin(), minors->end());
    types.resize(gpus.size(), line["type"]);
  }

  Gres gres{{.names = NamesOf(gpus)}};
  const std::string& detect = detect_here.empty() ? detect_everywhere : detect_here;
  if (detect == "nvml") {
    gres.order.kind = Kind::kNvml;
  } else if (gpus.empty()) {
    if (names_nodes && !names_this_node) {
      return Unclear(
          fmt::format("gres.conf has no node {} (see owners.slurm_node)", Printable(node)));
    }
  } else if (!std::ranges::is_sorted(gpus)) {
    // Slurm sorts them only when it detects GPUs too, and otherwise groups them by type.
    return Unclear("gres.conf does not list the device files in rising order");
  } else {
    gres.order.kind = Kind::kFiles;
    gres.types = std::move(types);
  }
  return gres;
}

Gres ReadGres(const std::string& path, std::string_view node) {
  std::vector<std::string> paths = {"/etc/slurm/gres.conf", "/run/slurm/conf/gres.conf"};
  if (const char* slurm_conf = std::getenv("SLURM_CONF")) {
    paths = {std::filesystem::path(slurm_conf).replace_filename("gres.conf")};
  }
  if (!path.empty()) paths = {path};
  for (const std::string& each : paths) {
    if (const std::optional<std::string> text = ReadFile(each)) return ParseGres(*text, node);
    if (errno != ENOENT || !path.empty()) {
      const std::string cause = ErrorText(errno);
      return Unclear(fmt::format("cannot read {}: {}", Printable(each), cause));
    }
  }
  return {};
}

}  // namespace gputally::slurm
