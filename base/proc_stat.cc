#include "base/proc_stat.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace gputally {
namespace {

// Numbered as in proc(5).
constexpr size_t kState = 3;
constexpr size_t kParent = 4;
constexpr size_t kFlags = 9;
constexpr size_t kStartTime = 22;
constexpr size_t kVirtualBytes = 23;
constexpr size_t kResidentPages = 24;

constexpr uint64_t kExitingFlag = 4;  // PF_EXITING

std::string_view TakeWord(std::string_view& text) {
  const auto is_space = [](char c) { return c == ' ' || c == '\t' || c == '\n'; };
  const auto first = std::ranges::find_if_not(text, is_space);
  const auto last = std::find_if(first, text.end(), is_space);
  text = {last, text.end()};
  return {first, last};
}

}  // namespace

std::optional<ProcStat> ParseProcStat(std::string_view text) {
  // A process picks its own name, so only the last parenthesis is sure to be the kernel's.
  const size_t name_end = text.rfind(')');
  if (name_end == std::string_view::npos) return std::nullopt;
  text.remove_prefix(name_end + 1);
  std::array<std::string_view, kResidentPages + 1> fields;
  for (size_t i = kState; i < fields.size(); ++i) fields[i] = TakeWord(text);

  const auto number = [&](size_t field) { return ParseNumber<uint64_t>(fields[field]); };
  const auto parent = ParseNumber<int>(fields[kParent]);
  const auto start_time = number(kStartTime);
  if (!parent || !start_time) return std::nullopt;
  const bool exiting = fields[kState] == "Z" || (number(kFlags).value_or(0) & kExitingFlag) != 0;
  return ProcStat{.exiting = exiting,
                  .parent = *parent,
                  .start_time = *start_time,
                  .virtual_bytes = number(kVirtualBytes),
                  .resident_pages = number(kResidentPages)};
}

std::string_view ProcField(std::string_view text, std::string_view key) {
  for (size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    if (at > 0 && text[at - 1] != '\n') continue;
    std::string_view rest = text.substr(at + key.size());
    rest = rest.substr(0, rest.find('\n'));
    return TakeWord(rest);
  }
  return {};
}

}  // namespace gputally
