#include "e2e/harness/release.h"

#include <filesystem>
#include <iterator>
#include <stdexcept>

#include "base/file.h"
#include "base/text.h"
#include "e2e/harness/clients.h"
#include "e2e/harness/process_tree.h"

namespace gputally {

std::vector<Release> Release::All() {
  std::vector<Release> releases;
  for (const auto& entry : std::filesystem::directory_iterator(GPUTALLY_RELEASES_DIR)) {
    if (entry.is_directory()) releases.emplace_back(entry.path().filename());
  }
  std::ranges::sort(releases, {}, &Release::version_);
  return releases;
}

std::vector<Release> Release::With(const std::string& name) {
  std::vector<Release> releases = All();
  std::erase_if(releases, [&](const Release& release) {
    return !std::filesystem::exists(release.Path(name));
  });
  if (releases.empty()) throw std::runtime_error("no release has " + name);
  return releases;
}

std::vector<std::string> Release::AllLines(const std::string& name) {
  std::vector<std::string> lines;
  for (const Release& release : With(name)) {
    std::ranges::copy(release.Lines(name), std::back_inserter(lines));
  }
  return lines;
}

std::string Release::Path(const std::string& name) const {
  return GPUTALLY_RELEASES_DIR "/" + version_ + "/" + name;
}

std::string Release::File(const std::string& name) const {
  const std::string path = Path(name);
  std::optional<std::string> text = ReadFile(path);
  if (!text) throw std::runtime_error("cannot read " + path);
  return std::move(*text);
}

std::vector<std::string> Release::Lines(const std::string& name) const {
  const std::string text = File(name);
  std::vector<std::string> lines;
  for (const std::string_view line : Split(text, "\n")) {
    if (!line.starts_with('#')) lines.emplace_back(line);
  }
  if (lines.empty()) throw std::runtime_error(version_ + "/" + name + " pins nothing");
  return lines;
}

std::string Release::LeaseFile(const FakeGpu& gpu, const Process& holder, int later_ticks) const {
  const std::string stat = ProcFile(holder.pid(), "stat");
  const std::string ticks(Split(std::string_view(stat).substr(stat.rfind(')') + 1), " ").at(19));
  std::string text = File("leases.json");
  text = Replaced(text, "222222222", std::to_string(std::stoll(ticks) + later_ticks));
  text = Replaced(text, "111111111", std::to_string(holder.pid()));
  text = Replaced(text, "@UUID@", gpu.uuid());
  return Replaced(text, "@BOOT_ID@",
                  Trim(ReadFile("/proc/sys/kernel/random/boot_id").value_or("")));
}

}  // namespace gputally
