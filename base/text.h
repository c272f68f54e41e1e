#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gputally {

// Replaces each byte that is not part of valid UTF-8 with U+FFFD.
std::string RepairUtf8(std::string_view text);

// Makes outside text safe for a log or a terminal: control characters, direction overrides and
// invalid bytes become \xNN, and what lies past max_bytes becomes "...".
std::string Printable(std::string_view text, size_t max_bytes = 200);

// The columns that the text takes in a terminal: two for a CJK character, none for an accent.
size_t DisplayWidth(std::string_view text);

std::string_view Trim(std::string_view text);

// Some editors start a UTF-8 file with one.
std::string_view WithoutByteOrderMark(std::string_view text);

// Changes only ASCII letters.
std::string LowerCase(std::string_view text);

// The pieces between any of the separators, without the empty ones.
std::vector<std::string_view> Split(std::string_view text, std::string_view separators);

std::string Join(const std::vector<std::string>& pieces, std::string_view separator);

// For one part of a URL.
std::string PercentEncoded(std::string_view text);

// The message of an errno value.
std::string ErrorText(int error_number);

// The number that is the whole of `text`, whatever the locale.
template <typename T>
std::optional<T> ParseNumber(std::string_view text) {
  T value{};
  const char* end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || rest != end) return std::nullopt;
  return value;
}

}  // namespace gputally
