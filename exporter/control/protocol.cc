#include "control/protocol.h"

#include <fmt/core.h>

#include <cmath>

#include "base/text.h"
#include "base/units.h"
#include "base/usage_error.h"

namespace gputally {

std::vector<std::string> SplitRefusal(std::string_view text) {
  std::vector<std::string> parts;
  for (size_t end = 0; (end = text.find(kGpuReasonMark)) != std::string_view::npos;) {
    parts.emplace_back(text.substr(0, end));
    text.remove_prefix(end + kGpuReasonMark.find('G'));
  }
  parts.emplace_back(text);
  return parts;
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
