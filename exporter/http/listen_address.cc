#include "http/listen_address.h"

#include <fmt/core.h>
#include <netdb.h>

#include <memory>

#include "base/text.h"
#include "base/unique_fd.h"
#include "base/usage_error.h"
#include "http/capabilities.h"

namespace gputally {
namespace {

bool HasIpv6() {
  return kHasTlsAndIpv6 && UniqueFd(socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0));
}

std::string LookUp(const std::string& host) {
  const addrinfo hints{.ai_family = kHasTlsAndIpv6 ? AF_UNSPEC : AF_INET,
                       .ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &list); error != 0) {
    throw std::runtime_error(gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(list, freeaddrinfo);
  const addrinfo* chosen = list;
  while (chosen != nullptr && chosen->ai_family != AF_INET) chosen = chosen->ai_next;
  if (chosen == nullptr) chosen = list;

  char number[NI_MAXHOST] = "";
  const int error = getnameinfo(chosen->ai_addr, chosen->ai_addrlen, number, sizeof(number),
                                nullptr, 0, NI_NUMERICHOST);
  if (error != 0) throw std::runtime_error(gai_strerror(error));
  return number;
}

}  // namespace

ListenAddress ReadListenAddress(std::string_view text) {
  const std::string subject = fmt::format("web.listen_address is '{}'", Printable(text));
  try {
    ListenAddress address = ParseListenAddress(text);
    if (address.is_ipv6()) RequireTlsAndIpv6(subject);
    return address;
  } catch (const std::invalid_argument& error) {
    throw UsageError(subject + ", but " + error.what());
  }
}

ListenAddress Resolve(ListenAddress address) {
  if (address.host.empty()) {
    address.host = HasIpv6() ? "::" : "0.0.0.0";
  } else if (!address.is_ipv6() && ParseIpAddress(address.host)) {
    return address;
  } else if (address.is_ipv6() && !HasIpv6()) {
    throw std::runtime_error("IPv6 is switched off on this host");
  } else {
    address.host = LookUp(address.host);
  }
  return address;
}

}  // namespace gputally
