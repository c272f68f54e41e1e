#include "overview/gpu_card.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "base/units.h"
#include "overview/widgets.h"

namespace gputally {
namespace {

using enum Reading;

constexpr size_t kMaxRows = 8;

constexpr std::pair<Reading, std::string_view> kThrottles[] = {
    {kThrottledSwPowerCap, "at its power cap"}, {kThrottledSwThermal, "slowed by heat"}};

std::string Explain(const Gpu& gpu, Reason reason) {
  for (const GpuHealth::Problem& problem : gpu.health.problems()) {
    if (problem.fault.reason == reason) return Explain(problem.fault);
  }
  return std::string(TermOf(reason).meaning);
}

Html Verdict(const Gpu& gpu) {
  if (!gpu.up()) return Html(R"(<span class="verdict bad">Down</span>)");
  if (!gpu.healthy()) return Html(R"(<span class="verdict bad">Unhealthy</span>)");
  if (gpu.condition == GpuCondition::kAsleep) return Html(R"(<span class="verdict">Asleep</span>)");
  return Html(R"(<span class="verdict good">Healthy</span>)");
}

Html Notes(const Node& node, const Gpu& gpu) {
  Html notes;
  for (const Reason reason : gpu.UnhealthyReasons()) {
    notes +=
        Html(R"(<p class="note bad"><code>{}</code> {}</p>)", NameOf(reason), Explain(gpu, reason));
  }
  if (IsHeldIdle(node, gpu)) {
    notes += Html(R"(<p class="note warn">Held but idle for {}</p>)",
                  FormatAge(node.accounting().TotalsOf(gpu).held_idle_seconds));
  }
  return notes;
}

Html Vitals(const Gpu& gpu) {
  Html vitals;
  if (const auto celsius = gpu.tally[kTemperature]) {
    vitals += Html("<span>{:.0f} °C</span> ", *celsius);
  }
  if (const auto watts = gpu.tally[kPower]) {
    const auto limit = gpu.tally[kPowerLimit];
    vitals += Html("<span>{:.0f}{} W</span> ", *watts, limit ? Html(" / {:.0f}", *limit) : Html());
  }
  for (const auto& [reading, meaning] : kThrottles) {
    if (gpu.tally[reading] == 1) vitals += Html(R"(<span class="warn">{}</span> )", meaning);
  }
  return Html(R"(<span class="vitals">{}</span>)", vitals);
}

Html Memory(const Html& title, const Tally& tally) {
  const auto total = tally[kMemoryTotal];
  return Html(R"(<div class="memory"><div class="pair"><span>{}</span> <span>{}{}</span></div>)"
              "{}</div>",
              title, SizeText(tally[kMemoryUsed]), total ? " of " + SizeText(total) : "",
              Bar(tally[kMemoryUsed], total));
}

Html Load(const Node& node, const Gpu& gpu, Duration plot_span) {
  if (gpu.tally[kMigEnabled] != 1 && gpu.instances.empty()) {
    return Html(R"(<div class="pair"><span class="load"><b>{}</b> busy</span>{}</div>{})",
                PercentText(gpu.RecentLoad(node.now())), Vitals(gpu),
                LoadPlot(gpu.load, node.now(), plot_span));
  }
  Html instances;
  for (const auto& [id, instance] : gpu.instances) {
    instances += Memory(Html("MIG {} · <bdi>{}</bdi>", id, instance.profile), instance.tally);
  }
  return Html(R"(<div class="pair"><span class="load"><b>{}</b> MIG instance{}</span>{}</div>)"
              R"(<div class="instances">{}</div>)",
              gpu.instances.size(), gpu.instances.size() == 1 ? "" : "s", Vitals(gpu), instances);
}

Html Who(const Owner& owner, int instance = kWholeGpu) {
  Html who("<b><bdi>{}</bdi></b>", owner.user.empty() ? "somebody" : owner.user);
  const auto add = [&](std::string_view kind, const std::string& name) {
    if (!name.empty()) who += Html(R"( <span class="tag">{} <bdi>{}</bdi></span>)", kind, name);
  };
  for (const OwnerLabel& label : kOwnerLabels) {
    if (label.part != &Owner::user) add(label.title, owner.*label.part);
  }
  if (instance != kWholeGpu) add("MIG", std::to_string(instance));
  return who;
}

// The first few of `items`, each made into a list item by `show`.
template <typename Item, typename Show>
Html FirstFew(const std::vector<Item>& items, std::string_view noun, const Show& show) {
  Html rows;
  const size_t shown = std::min(items.size(), kMaxRows);
  for (size_t i = 0; i < shown; ++i) rows += show(items[i]);
  if (shown < items.size()) {
    rows += Html(R"(<li class="dim">and {}</li>)",
                 CountText(items.size() - shown, fmt::format("more {}", noun)));
  }
  return rows;
}

Html Owners(const Node& node, const Gpu& gpu) {
  using Entry = Ledger::Accounts::value_type;
  std::vector<const Entry*> present;
  for (const Entry& entry : node.accounting().AccountsOn(gpu)) {
    if (entry.second.total.processes) present.push_back(&entry);
  }
  // The most memory first.
  std::ranges::sort(present, [](const Entry* a, const Entry* b) {
    return std::tie(b->second.total.memory, a->first) < std::tie(a->second.total.memory, b->first);
  });
  return FirstFew(present, "owner", [](const Entry* entry) {
    const auto& [tenant, account] = *entry;
    const Charge& total = account.total;
    return Html(R"(<li class="owner">{}<small>{} · {}held {}</small></li>)",
                Who(tenant.owner, tenant.instance),
                total.processes == 0 ? "no process" : SizeText(total.memory),
                account.has_busy ? Html("busy {} · ", FormatAge(total.busy)) : Html(),
                FormatAge(total.held));
  });
}

Html LeasesOn(const Node& node, const Gpu& gpu) {
  return FirstFew(
      node.scheduler().leases().On(gpu.identity.uuid), "lease", [&](const Allocation& lease) {
        return Html(
            R"(<li class="lease">{} {}<small>{}granted {} ago</small></li>)",
            lease.exclusive ? "Exclusive lease:" : "Lease:",
            Who(node.accounting().Published(lease.owner)),
            lease.memory > 0 ? SizeText(static_cast<double>(lease.memory)) + " asked · " : "",
            FormatAge(Seconds(node.now() - *lease.start)));
      });
}

Html Holders(const Node& node, const Gpu& gpu) {
  Html rows = Owners(node, gpu);
  rows += LeasesOn(node, gpu);
  if (rows.empty()) {
    rows = Html(R"(<li class="dim">{}</li>)", !node.accounting().enabled() ? "Owners are off"
                                              : gpu.tally[kProcesses] == 0 ? "Nobody holds it"
                                                                           : "Owners not known");
  }
  return Html("<ul>{}</ul>", rows);
}

}  // namespace

Html GpuCard(const Node& node, const Gpu& gpu, Duration plot_span) {
  const GpuIdentity& identity = gpu.identity;
  return Html(R"(<article class="card{}"><div class="pair"><h2>GPU {}</h2>{}</div>)"
              R"(<p class="model">{}</p>{}{}{}{})"
              R"(<footer><code>{}</code> <code>{}</code></footer></article>)"
              "\n",
              gpu.healthy() ? "" : " sick", gpu.number, Verdict(gpu), identity.name,
              Load(node, gpu, plot_span), Memory(Html("Memory"), gpu.tally), Notes(node, gpu),
              Holders(node, gpu), identity.uuid, identity.pci_bus_id);
}

}  // namespace gputally
