#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/inventory/cuda.h"

namespace gputally {

// One property, for /metrics and for `gputally devices`.
struct CudaField {
  CudaProperty property;   // With axes, the x; y and z follow it.
  std::string_view name;   // The metric's, after "cuda_". It ends in the unit.
  std::string_view title;  // For people.
  std::string_view origin;
  bool has_axes = false;

  CudaProperty OnAxis(int axis) const {
    return static_cast<CudaProperty>(static_cast<int>(property) + axis);
  }
};

std::span<const CudaField> CudaFields();

// The known properties for people, as titles and values: "79.2 GiB", "1024 x 1024 x 64".
std::vector<std::pair<std::string_view, std::string>> DescribeProperties(const CudaDevice& device);

}  // namespace gputally
