#include "http/allow_list.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include "base/address.h"
#include "base/text.h"
#include "base/usage_error.h"
#include "http/capabilities.h"

namespace gputally {
namespace {

std::string AddressText(int family, const void* bytes) {
  char text[INET6_ADDRSTRLEN] = "";
  inet_ntop(family, bytes, text, sizeof(text));
  return text;
}

std::string Ipv4Text(const AddressRange& range) {
  constexpr unsigned kMappedPrefixBits = AddressRange::kMappedPrefixBits;
  return fmt::format("{}/{}", AddressText(AF_INET, &range.network.s6_addr[kMappedPrefixBits / 8]),
                     range.bits - kMappedPrefixBits);
}

std::string Ipv6Rule(const AddressRange& range) {
  return fmt::format("+[{}]/{}", AddressText(AF_INET6, &range.network), range.bits);
}

AddressRange ReadRange(const std::string& text) {
  const std::string subject = fmt::format("web.allow has '{}'", Printable(text));
  try {
    const AddressRange range = ParseAddressRange(text);
    if (!range.is_ipv4()) RequireTlsAndIpv6(subject);
    return range;
  } catch (const std::invalid_argument& error) {
    throw UsageError(subject + ", but " + error.what());
  }
}

}  // namespace

std::string AccessControlList(const std::vector<std::string>& ranges) {
  // The last rule that matches decides. A dual-stack listener sees IPv4 clients in mapped form:
  // they are taken out of the IPv6 ranges, such as ::/0, and admitted by the IPv4 ranges alone.
  std::vector<std::string> rules;
  if (kHasTlsAndIpv6 && !ranges.empty()) rules.emplace_back("-[::ffff:0:0]/96");
  for (const std::string& text : ranges) {
    const AddressRange range = ReadRange(text);
    if (range.is_ipv4()) rules.push_back("+" + Ipv4Text(range));
    if (kHasTlsAndIpv6)
      rules.insert(range.is_ipv4() ? rules.end() : rules.begin(), Ipv6Rule(range));
  }
  return Join(rules, ",");
}

}  // namespace gputally
