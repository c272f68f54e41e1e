#include <algorithm>

#include "model/assessment.h"
#include "overview/sections.h"
#include "overview/widgets.h"

namespace gputally {
namespace {

Html Tile(std::string_view title, std::string_view value, std::string_view remark,
          std::string_view tone = "") {
  return Html(R"(<div class="tile {}"><h2>{}</h2><b>{}</b><small>{}</small></div>)", tone, title,
              value, remark);
}

Html GpuTiles(const Node& node) {
  if (node.devices().AllGpus().empty()) return {};
  double load_sum = 0;
  size_t measured = 0;
  size_t wasted = 0;
  for (const Gpu& gpu : node.devices().gpus()) {
    const DisplayState state = Assess(node, gpu).display;
    if (state == DisplayState::kHeldIdle || state == DisplayState::kStalled) ++wasted;
    if (const std::optional<double> load = gpu.RecentLoad(node.now())) {
      load_sum += *load;
      ++measured;
    }
  }
  Html tiles =
      Tile("Busy",
           PercentText(measured > 0 ? std::optional(load_sum / static_cast<double>(measured))
                                    : std::nullopt),
           "last minute, " + CountText(measured, "GPU"));
  if (node.accounting().enabled()) {
    tiles += Tile("Wasted", measured > 0 ? std::to_string(wasted) : PercentText({}),
                  "held idle, or stalled", wasted > 0 ? "warn" : "");
  }
  tiles += Tile("Leases", std::to_string(node.scheduler().leases().active().size()),
                CountText(node.scheduler().queue().CountWaiting(), "job") + " waiting");
  return tiles;
}

Html Budget(const Host& host) {
  const HostMemory& memory = host.memory();
  if (!host.UsableMemory()) return Html("The budget is not known: {}", WhyNoBudget(host));
  const bool capped = memory.cgroup_limit && memory.cgroup_limit < memory.physical;
  return Html("Budget {}: {:g}% of {}{} physical", SizeText(host.UsableMemory()),
              host.memory_fraction() * 100,
              capped ? "the cgroup's " + SizeText(memory.cgroup_limit) + "; " : "",
              SizeText(memory.physical));
}

Html HostMemoryTile(const Host& host) {
  const HostMemory& memory = host.memory();
  const std::optional<double> usable = host.UsableMemory();
  std::optional<double> used;
  if (memory.physical && memory.available) used = *memory.physical - *memory.available;
  // The budget is then the cgroup's, so the rest of the host does not count against it.
  if (memory.has_cgroup) used = memory.cgroup_used;
  const bool over = used && usable && *used > *usable;
  return Html(
      R"(<div class="tile host {}" id="host"><h2>Host memory</h2><b>{}</b> in use{}{}{})"
      "<small>{}</small></div>",
      over ? "bad" : "", SizeText(used), memory.has_cgroup ? " by the cgroup" : "",
      over ? ", over budget" : "",
      Bar(used,
          memory.cgroup_limit ? std::min(memory.cgroup_limit, memory.physical) : memory.physical,
          usable),
      Budget(host));
}

}  // namespace

Html Tiles(const Node& node) {
  return Html(R"(<section class="tiles" id="tiles">{}{}</section>)", GpuTiles(node),
              HostMemoryTile(node.host()));
}

}  // namespace gputally
