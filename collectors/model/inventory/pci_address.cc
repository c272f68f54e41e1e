#include "model/inventory/pci_address.h"

#include <charconv>
#include <cstdio>

namespace gputally {
namespace {

// Takes the hexadecimal number after the last `separator` off the end of `text`; or all of `text`.
std::optional<unsigned> TakeLast(std::string_view& text, char separator) {
  const size_t at = text.rfind(separator);
  const std::string_view digits = text.substr(at + 1);
  text = text.substr(0, at == std::string_view::npos ? 0 : at);
  unsigned number = 0;
  const auto [rest, error] = std::from_chars(digits.begin(), digits.end(), number, 16);
  if (error != std::errc() || rest != digits.end()) return std::nullopt;
  return number;
}

}  // namespace

std::optional<std::string> CanonicalPciAddress(std::string_view text) {
  const std::optional<unsigned> function =
      text.find('.') == std::string_view::npos ? 0 : TakeLast(text, '.');
  const std::optional<unsigned> device = TakeLast(text, ':');
  const std::optional<unsigned> bus = TakeLast(text, ':');
  const std::optional<unsigned> domain = text.empty() ? 0 : TakeLast(text, ':');
  if (!function || !device || !bus || !domain || !text.empty()) return std::nullopt;
  char address[40];
  std::snprintf(address, sizeof address, "%04x:%02x:%02x.%x", *domain, *bus, *device, *function);
  return address;
}

}  // namespace gputally
