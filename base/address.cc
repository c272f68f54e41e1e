#include "base/address.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "base/text.h"

namespace gputally {
namespace {

bool HasColon(std::string_view text) { return text.find(':') != std::string_view::npos; }

bool IsHostName(std::string_view host) {
  return std::ranges::all_of(
      host, [](unsigned char c) { return isalnum(c) != 0 || c == '.' || c == '-' || c == '_'; });
}

}  // namespace

std::optional<in6_addr> ParseIpAddress(std::string_view text) {
  // inet_pton would stop at a zero byte, and would take "::ffff:7" for IPv6.
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  if (text.find_first_of(".:") == std::string_view::npos) return std::nullopt;
  const std::string ipv6 = (HasColon(text) ? "" : "::ffff:") + std::string(text);
  in6_addr address{};
  if (inet_pton(AF_INET6, ipv6.c_str(), &address) != 1) return std::nullopt;
  return address;
}

ListenAddress ParseListenAddress(std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.ends_with(']')) {
    throw std::invalid_argument("must be HOST:PORT, [IPV6]:PORT or :PORT, as in :19835");
  }
  const auto port = ParseNumber<uint16_t>(text.substr(colon + 1));
  if (!port) throw std::invalid_argument("its port must be a number from 0 to 65535");

  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
    if (!HasColon(host) || !ParseIpAddress(host)) {
      throw std::invalid_argument("the brackets must hold an IPv6 address with no zone");
    }
  } else if (!IsHostName(host)) {
    throw std::invalid_argument(
        "its host must be a name, an IPv4 address, or an IPv6 address in brackets, as in "
        "[::1]:19835");
  }
  return {std::string(host), *port};
}

std::string ToString(const ListenAddress& address) {
  if (address.is_ipv6()) return fmt::format("[{}]:{}", address.host, address.port);
  return fmt::format("{}:{}", address.host, address.port);
}

bool AddressRange::Contains(const in6_addr& address) const {
  for (unsigned bit = 0; bit < bits; ++bit) {
    if (((network.s6_addr[bit / 8] ^ address.s6_addr[bit / 8]) & (0x80U >> (bit % 8))) != 0)
      return false;
  }
  return is_ipv4() == static_cast<bool>(IN6_IS_ADDR_V4MAPPED(&address));
}

AddressRange ParseAddressRange(std::string_view text) {
  const size_t slash = text.find('/');
  const std::string_view address = text.substr(0, slash);
  const std::optional<in6_addr> network = ParseIpAddress(address);
  if (!network) {
    throw std::invalid_argument(
        "each entry must be an address or a range, such as 10.0.0.7, 10.0.0.0/8 or fd00::/8");
  }
  const unsigned width = HasColon(address) ? 128 : 32;
  const auto bits =
      slash == std::string_view::npos ? width : ParseNumber<unsigned>(text.substr(slash + 1));
  if (!bits || *bits > width) {
    throw std::invalid_argument(fmt::format("the number after / must be 0 to {}", width));
  }
  AddressRange range{*network, *bits + 128 - width};
  for (unsigned bit = range.bits; bit < 128; ++bit) {
    range.network.s6_addr[bit / 8] &= ~(0x80U >> (bit % 8));
  }
  return range;
}

}  // namespace gputally
