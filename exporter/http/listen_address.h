#pragma once

#include <string_view>

#include "base/address.h"

namespace gputally {

// The value of web.listen_address, if this build can listen there. Throws UsageError.
ListenAddress ReadListenAddress(std::string_view text);

// Makes the host a number: "::" for every address, or "0.0.0.0" where there is no IPv6. A name
// that has both kinds gets its IPv4 address. Throws std::runtime_error with the reason.
ListenAddress Resolve(ListenAddress address);

}  // namespace gputally
