#include <functional>
#include <vector>

#include "base/units.h"
#include "model/devices/work.h"
#include "model/gpu_state.h"
#include "model/standing.h"
#include "overview/sections.h"
#include "overview/widgets.h"

namespace gputally {
namespace {

using enum Reading;

// With more, the list scrolls, and is headed by their number.
constexpr size_t kFewOwners = 4;

constexpr std::pair<Reading, std::string_view> kThrottles[] = {
    {kThrottledSwPowerCap, "at its power cap"}, {kThrottledSwThermal, "slowed by heat"}};

Html Notes(const Node& node, const Gpu& gpu, Standing standing) {
  const auto note = [&](const Html& text) {
    return Html(R"(<p class="note {}">{}</p>)", ToneOf(standing), text);
  };
  if (standing == Standing::kFree || standing == Standing::kInUse) return {};
  if (standing == Standing::kHeldIdle) {
    return note(
        Html("Held but idle for {}", FormatAge(node.accounting().TotalsOf(gpu).held_idle_seconds)));
  }
  const bool by_fault = standing == Standing::kUnhealthy || standing == Standing::kDrained;
  Html notes = by_fault ? Html() : note(Html("{}", TermOf(standing).meaning));
  for (const GpuHealth::Problem& problem : gpu.health.problems()) {
    const Reason reason = problem.fault.reason;
    if ((reason == Reason::kDown && !by_fault) || reason == Reason::kMissing) continue;
    notes += note(Html("<code>{}</code> {}", NameOf(reason), Explain(problem.fault)));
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

Html OwnerRow(const Node& node, const Gpu& gpu, const Tenant& tenant,
              const Ledger::Account& account) {
  const Charge& total = account.total;
  const Html who = Who(tenant.owner, tenant.instance);
  const bool hoards = IdleMemoryOf(node, gpu, account) > 0;
  return Html(
      R"(<li class="owner" data-key="{}">{}<small>{} · here for {}{}</small></li>)",
      std::hash<std::string>()(who.text()), who,
      total.processes == 0 ? "no process" : SizeText(total.memory),
      FormatAge(Seconds(node.now() - account.came.value_or(node.now()))),
      hoards ? Html(R"( · <span class="warn">idle for {}</span>)", FormatAge(account.idle_seconds))
             : Html());
}

Html LeaseRow(const Node& node, const Allocation& lease) {
  return Html(R"(<li class="lease" data-key="{}">{} {}<small>{}granted {} ago</small></li>)",
              lease.start->time_since_epoch().count(),
              lease.exclusive ? "Exclusive lease:" : "Lease:",
              Who(node.accounting().Published(lease.owner)),
              lease.memory > 0 ? SizeText(static_cast<double>(lease.memory)) + " asked · " : "",
              FormatAge(Seconds(node.now() - *lease.start)));
}

// Empty where the GPU's note says it all.
std::string_view WhyNobody(const Node& node, const Gpu& gpu, Standing standing) {
  if (!node.accounting().enabled()) return "Owners are off";
  if (standing == Standing::kInUse) return "Owners not known";
  if (standing != Standing::kFree) return "";
  return gpu.RecentLoad(node.now()) > kIdleBelow ? "No process now; it was busy in the last minute"
                                                 : "Nobody holds it";
}

Html Holders(const Node& node, const Gpu& gpu, Standing standing) {
  const auto owners = OwnersOn(node, gpu);
  Html rows;
  for (const auto* entry : owners) rows += OwnerRow(node, gpu, entry->first, entry->second);
  for (const Allocation& lease : node.scheduler().leases().On(gpu.identity.uuid)) {
    rows += LeaseRow(node, lease);
  }
  if (const std::string_view why = WhyNobody(node, gpu, standing); rows.empty() && !why.empty())
    rows = Html(R"(<li class="dim">{}</li>)", why);
  if (owners.size() <= kFewOwners) return Html("<ul>{}</ul>", rows);
  return Html(R"(<h3>{}</h3><ul class="scroll" tabindex="0">{}</ul>)",
              CountText(owners.size(), "owner"), rows);
}

Html GpuCard(const Node& node, const Gpu& gpu, Duration plot_span) {
  const GpuIdentity& identity = gpu.identity;
  const Standing standing = StandingOf(node, gpu);
  return Html(R"(<article class="card{0}" id="gpu-{1}"><div class="pair"><h2>GPU {1}</h2>)"
              R"(<span class="verdict {2}">{3}</span></div><p class="model">{4}</p>{5}{6}{7}{8})"
              R"(<footer><code>{9}</code> <code>{10}</code></footer></article>)"
              "\n",
              IsSick(standing) ? " sick" : "", gpu.number, ToneOf(standing), TitleOf(standing),
              identity.name, Load(node, gpu, plot_span), Memory(Html("Memory"), gpu.tally),
              Notes(node, gpu, standing), Holders(node, gpu, standing), identity.uuid,
              identity.pci_bus_id);
}

}  // namespace

Html GpuCards(const Node& node) {
  if (node.devices().AllGpus().empty()) {
    return Html(
        R"(<section class="card empty" id="no-gpus"><h2>No GPUs</h2><p>{} Any that come need no )"
        R"(restart. Host and scheduler <a href="metrics">metrics</a> are served all the same.</p></section>)",
        node.devices().pci_gpus() == 0 ? "There is no NVIDIA GPU on the PCI bus."
                                       : "The driver shows none.");
  }
  const Duration span = PlotSpan(node);
  Html cards;
  for (const Gpu* gpu : node.devices().AllGpus()) cards += GpuCard(node, *gpu, span);
  return Html(R"(<section class="gpus" id="gpus">{}</section>)", cards);
}

}  // namespace gputally
