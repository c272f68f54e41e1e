#include "sources/allocations/slurm_conf.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <utility>

#include "base/file.h"
#include "base/text.h"
#include "sources/host/host.h"

namespace gputally::slurm {
namespace {

class ConfParser {
 public:
  explicit ConfParser(std::string folder) : folder_(std::move(folder)) {}

  // A backslash at the end of a line continues it.
  void Add(std::string_view text, int depth) {
    bool continues = false;
    for (std::string_view line : Split(text, "\r\n")) {
      line = Trim(line.substr(0, line.find('#')));
      const std::vector<std::string_view> words = Split(line, " \t\\");
      if (!continues && words.size() > 1 && LowerCase(words[0]) == "include") {
        Include(std::string(words[1]), depth);
        continue;
      }
      if (!continues) lines_.emplace_back();
      continues = line.ends_with('\\');
      AddWords(words);
    }
  }

  std::vector<ConfLine> TakeLines() { return std::move(lines_); }

 private:
  static constexpr int kMaxDepth = 16;
  static constexpr int kMaxFiles = 1024;

  // Slurm allows spaces around the sign: "Name = gpu".
  void AddWords(const std::vector<std::string_view>& words) {
    for (size_t index = 0; index < words.size(); ++index) {
      std::string word(words[index]);
      if (index + 1 < words.size() && words[index + 1].starts_with('=')) word += words[++index];
      if (index + 1 < words.size() && word.ends_with('=') &&
          words[index + 1].find('=') == std::string_view::npos) {
        word += words[++index];
      }
      const size_t sign = std::min(word.find('='), word.size());
      const std::string key = LowerCase(word.substr(0, sign));
      std::string value = word.substr(std::min(sign + 1, word.size()));
      std::erase(value, '"');
      if (key == "clustername") cluster_ = LowerCase(value);
      lines_.back()[key] = std::move(value);
    }
  }

  void Include(std::string name, int depth) {
    // Slurm does not expand a pattern either.
    if (name.find('*') != std::string::npos) return;
    if (const size_t at = name.find("%c"); at != std::string::npos) name.replace(at, 2, cluster_);
    const std::string path = std::filesystem::path(folder_) / name;
    if (depth == kMaxDepth || ++files_ > kMaxFiles) {
      throw std::runtime_error(
          fmt::format("Slurm's files include each other without end, at {}", Printable(path)));
    }
    const std::optional<std::string> text = ReadFile(path, kMaxConfBytes);
    if (!text) throw CannotAccess("read", path);
    Add(*text, depth + 1);
  }

  std::string folder_;
  std::string cluster_;
  int files_ = 0;
  std::vector<ConfLine> lines_;
};

}  // namespace

std::vector<ConfLine> ParseConf(std::string_view text, const std::string& folder) {
  ConfParser parser(folder);
  parser.Add(text, 0);
  return parser.TakeLines();
}

}  // namespace gputally::slurm
