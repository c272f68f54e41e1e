#pragma once

#include <string>
#include <vector>

namespace gputally {

template <typename T>
struct FromNode {
  std::string node;
  T value;
};

// Each node's answer, in the order in which the nodes are listed.
template <typename T>
using FromNodes = std::vector<FromNode<T>>;

}  // namespace gputally
