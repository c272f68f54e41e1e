#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gputally {

// A PCI address as sysfs writes it, "0000:3b:00.0", from any usual spelling: the domain may be
// missing or have eight digits, the function may be missing, and letters may be capitals. Nothing
// if the text is no address.
std::optional<std::string> CanonicalPciAddress(std::string_view text);

}  // namespace gputally
