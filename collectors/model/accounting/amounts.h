#pragma once

#include <algorithm>

namespace gputally {

// Seconds held and busy, and energy.
struct Amounts {
  double held = 0;
  double busy = 0;
  double joules = 0;

  Amounts& operator+=(const Amounts& more) {
    held += more.held;
    busy += more.busy;
    joules += more.joules;
    return *this;
  }
  void TakeGreater(const Amounts& other) {
    *this = {std::max(held, other.held), std::max(busy, other.busy),
             std::max(joules, other.joules)};
  }
  bool operator==(const Amounts&) const = default;
};

}  // namespace gputally
