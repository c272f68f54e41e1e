#include "model/inventory/uuid.h"

#include <algorithm>
#include <cctype>

namespace gputally {

std::string CudaUuid(std::string_view uuid) {
  constexpr std::string_view kShape = "########-####-####-####-############";
  const auto fits = [](unsigned char c, char shape) {
    return shape == '#' ? std::isxdigit(c) != 0 : c == '-';
  };
  if (!std::ranges::equal(uuid, kShape, fits)) return std::string(uuid);
  std::string name = "GPU-";
  for (const unsigned char c : uuid) name += static_cast<char>(std::tolower(c));
  return name;
}

}  // namespace gputally
