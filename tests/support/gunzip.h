#pragma once

#include <string>
#include <string_view>

namespace gputally {

// Fails the test unless `packed` is gzip of at most 4 MiB.
std::string Gunzip(std::string_view packed);

}  // namespace gputally
