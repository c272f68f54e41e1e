#pragma once

#include "model/node.h"
#include "overview/html.h"

namespace gputally {

// One GPU: its health, load, memory and owners.
Html GpuCard(const Node& node, const Gpu& gpu, Duration plot_span);

inline bool IsHeldIdle(const Node& node, const Gpu& gpu) {
  return node.accounting().TotalsOf(gpu).held_idle_seconds >= 1;
}

}  // namespace gputally
