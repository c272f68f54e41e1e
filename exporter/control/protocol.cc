#include "control/protocol.h"

#include <fmt/core.h>

#include <cmath>

#include "base/text.h"
#include "base/units.h"
#include "base/usage_error.h"

namespace gputally {

std::string QuotedWord(std::string_view word) { return "'" + Printable(word, 80) + "'"; }

std::vector<std::string> SplitRefusal(std::string_view text) {
  std::vector<std::string> parts;
  for (size_t end = 0; (end = text.find(kGpuReasonMark)) != std::string_view::npos;) {
    parts.emplace_back(text.substr(0, end));
    text.remove_prefix(end + kGpuReasonMark.find('G'));
  }
  parts.emplace_back(text);
  return parts;
}

std::string CheckLine(const Verdict& verdict) { return Printable(verdict.Line(), 1000); }

Verdict ParseCheckLine(std::string_view line) {
  for (const Verdict::Kind kind :
       {Verdict::Kind::kFit, Verdict::Kind::kUnfit, Verdict::Kind::kCannotTell}) {
    const std::string start = Verdict{kind}.Line();
    if (line.starts_with(start)) return {kind, std::string(line.substr(start.size()))};
  }
  return {.why = std::string(line)};
}

Duration ParseRequestDuration(std::string_view text) {
  const auto refuse = [&](std::string_view why) {
    return UsageError(fmt::format("the duration '{}' {}", Printable(text, 40), why));
  };
  if (text.starts_with('-')) throw refuse("is negative");
  std::optional<double> seconds = ParseNumber<double>(text);
  if (const auto duration = ParseDuration(text)) seconds = Seconds(*duration);
  if (!seconds || std::isnan(*seconds)) {
    throw refuse("is not a number of seconds, or a time such as 250ms");
  }
  if (*seconds > Seconds(kLongestDuration)) throw refuse("is over the limit of 24h");
  return Duration(std::llround(*seconds * 1e6));
}

}  // namespace gputally
