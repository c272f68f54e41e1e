#pragma once

#include <netinet/in.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Parsers of network addresses. They look nothing up, and throw std::invalid_argument with words
// that complete "KEY is 'TEXT', but ...".
namespace gputally {

struct ListenAddress {
  std::string host;  // A name, a number without brackets, or empty for every address.
  uint16_t port = 0;

  bool is_ipv6() const { return host.find(':') != std::string::npos; }
};

// "host:80", "10.0.0.7:80", "[::1]:80" or ":80".
ListenAddress ParseListenAddress(std::string_view text);
std::string ToString(const ListenAddress& address);

// An IPv4 range is held in its mapped form, within ::ffff:0:0/96.
struct AddressRange {
  static constexpr unsigned kMappedPrefixBits = 96;

  in6_addr network{};  // With the bits past the prefix cleared.
  unsigned bits = 0;

  bool is_ipv4() const { return bits >= kMappedPrefixBits && IN6_IS_ADDR_V4MAPPED(&network); }
  // An IPv4 address, in its mapped form, is only in IPv4 ranges.
  bool Contains(const in6_addr& address) const;
};

// "10.0.0.7", "10.0.0.0/8" or "fd00::/8".
AddressRange ParseAddressRange(std::string_view text);

// An IPv6 address, or an IPv4 address in its mapped form. Nothing for any other text.
std::optional<in6_addr> ParseIpAddress(std::string_view text);

}  // namespace gputally
