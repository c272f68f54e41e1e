#include <algorithm>
#include <vector>

#include "base/text.h"
#include "base/units.h"
#include "overview/sections.h"
#include "overview/widgets.h"

namespace gputally {
namespace {

constexpr size_t kMaxWaiters = 100;

Html WaiterRow(const Node& node, const Waiter& waiter, WallTime now) {
  const JobRequest& job = waiter.job;
  std::vector<std::string> kept;
  kept.reserve(waiter.kept_gpus.size());
  for (const int gpu : waiter.kept_gpus) kept.push_back(std::to_string(gpu));
  return Html(
      R"(<li data-key="{}">{} wants {}{}{} from pool <bdi>{}</bdi><small>since {}{}</small></li>)",
      waiter.since.time_since_epoch().count(), Who(node.accounting().Published(waiter.owner)),
      CountText(job.gpus, "GPU"), job.exclusive ? " to itself" : "",
      job.memory > 0 ? " with " + SizeText(static_cast<double>(job.memory)) + " free" : "",
      waiter.pool, SinceText(Moment{node.now(), now}.WallAt(waiter.since), now),
      kept.empty() ? "" : " · no later job gets GPU " + Join(kept, ", "));
}

Html PoolTable(const Node& node, const Pool& pool) {
  Html rows;
  for (size_t i = 0; i < pool.devices().size(); ++i) {
    const Balancer::Device& device = pool.balancer().devices()[i];
    const Gpu* gpu = pool.holds_gpus() ? node.devices().Find(pool.devices()[i]) : nullptr;
    rows +=
        Html("<tr><th>{}{}</th><td>{}</td><td>{}</td><td>{}</td></tr>",
             gpu != nullptr ? fmt::format("GPU {}", gpu->number) : pool.devices()[i],
             device.up ? Html() : Html(R"( <span class="dim">skipped</span>)"),
             FormatSpan(device.busy_seconds), device.picks, FormatSpan(Seconds(device.backlog)));
  }
  return Html(R"(<div class="pool" data-key="{0}"><h3><bdi>{0}</bdi></h3>{1}</div>)", pool.name(),
              rows.empty() ? Html(R"(<p class="dim">It has no devices.</p>)")
                           : Table({"Device", "Busy", "Picks", "Backlog"}, rows));
}

}  // namespace

Html Queue(const Node& node, WallTime now) {
  const std::vector<Waiter> waiters = node.scheduler().queue().Waiters();
  if (waiters.empty()) return {};
  Html rows;
  for (size_t i = 0; i < std::min(waiters.size(), kMaxWaiters); ++i) {
    rows += WaiterRow(node, waiters[i], now);
  }
  return Html(
      R"(<section class="card" id="queue"><h2>{} waiting</h2>)"
      R"(<ol class="scroll" tabindex="0">{}</ol>{}</section>)",
      CountText(waiters.size(), "job"), rows,
      waiters.size() > kMaxWaiters
          ? Html("<small>gputally status lists those after the first {}.</small>", kMaxWaiters)
          : Html());
}

Html Pools(const Node& node) {
  Html tables;
  for (const Pool& pool : node.scheduler().pools()) tables += PoolTable(node, pool);
  return Html(R"(<section class="card" id="pools"><h2>Scheduler pools</h2>)"
              "<small>Busy is what clients reported with mark-busy. Each pick goes to the device "
              R"(with the least backlog.</small><div class="pools">{}</div></section>)",
              tables);
}

}  // namespace gputally
