#include <algorithm>
#include <functional>
#include <vector>

#include "base/text.h"
#include "base/units.h"
#include "model/assessment.h"
#include "model/health/remedy.h"
#include "model/inventory/work.h"
#include "overview/sections.h"
#include "overview/widgets.h"
#include "record/board.h"

namespace gputally {
namespace {

using enum Reading;

// With more, the list scrolls, and is headed by their number.
constexpr size_t kFewOwners = 4;

Html Notes(const Node& node, const Gpu& gpu, DisplayState state) {
  const auto note = [&](const Html& text) {
    return Html(R"(<p class="note {}">{}</p>)", ToneOf(state), text);
  };
  if (state == DisplayState::kFree || state == DisplayState::kInUse) return {};
  if (const std::optional<double> bytes = gpu.UnexplainedMemory();
      bytes && state == DisplayState::kUnknown)
    return note(Html("{} is in use, by no process that can be seen.", SizeText(bytes)));
  if (state == DisplayState::kHeldIdle) {
    const std::optional<double> seconds = Assess(node, gpu).held_idle_seconds;
    return note(Html("Held but idle{}", seconds ? " for " + FormatAge(*seconds) : ""));
  }
  const bool by_fault = state == DisplayState::kUnhealthy || state == DisplayState::kDrained;
  Html notes = by_fault ? Html() : note(Html("{}", TermOf(state).meaning));
  std::vector<std::string> remedies;
  for (const Problem& problem : gpu.health.problems()) {
    const Reason reason = problem.fault.reason;
    std::string remedy = RemedyFor(gpu, problem.fault);
    if (std::ranges::count(remedies, remedy) == 0) remedies.push_back(std::move(remedy));
    if ((reason == Reason::kDown && !by_fault) || reason == Reason::kMissing) continue;
    notes += note(Html("<code>{}</code> {}", NameOf(reason), Explain(problem.fault)));
  }
  for (const std::string& remedy : remedies)
    notes += Html(R"(<p class="remedy">{}</p>)", Commands(remedy));
  return notes;
}

Html BoardNotes(const Node& node, const Gpu& gpu) {
  const Board* board = node.devices().BoardOf(gpu);
  if (board == nullptr) return {};
  Html notes;
  for (const Weakness& weakness : board->weaknesses) {
    notes += Html(R"(<p class="note warn"><code>weak</code> {}</p><p class="remedy">{}</p>)",
                  Explain(weakness), Commands(RemedyFor(gpu.number, weakness)));
  }
  if (board->last_test)
    notes += Html("<small>Last test: {}</small>", TestSummary(*board->last_test));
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
  if (const std::vector<std::string> causes = SlowedBy(gpu); !causes.empty())
    vitals += Html(R"(<span class="warn">slowed by {}</span> )", Join(causes, " and "));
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
std::string_view WhyNobody(const Node& node, const Gpu& gpu, DisplayState state) {
  if (!node.accounting().enabled()) return "Owners are off";
  if (state == DisplayState::kInUse) return node.audience().sees_all() ? "Owners not known" : "";
  if (state != DisplayState::kFree) return "";
  return gpu.RecentLoad(node.now()) > kIdleBelow ? "No process now; it was busy in the last minute"
                                                 : "Nobody holds it";
}

Html Holders(const Node& node, const Gpu& gpu, DisplayState state) {
  const auto owners = OwnersOn(node, gpu);
  Html rows;
  for (const auto* entry : owners) rows += OwnerRow(node, gpu, entry->first, entry->second);
  for (const Allocation& lease : node.scheduler().leases().On(gpu.identity.uuid)) {
    rows += LeaseRow(node, lease);
  }
  if (const std::string_view why = WhyNobody(node, gpu, state); rows.empty() && !why.empty())
    rows = Html(R"(<li class="dim">{}</li>)", why);
  if (owners.size() <= kFewOwners) return Html("<ul>{}</ul>", rows);
  return Html(R"(<h3>{}</h3><ul class="scroll" tabindex="0">{}</ul>)",
              CountText(owners.size(), "owner"), rows);
}

Html GpuCard(const Node& node, const Gpu& gpu, Duration plot_span) {
  const GpuIdentity& identity = gpu.identity;
  const DisplayState state = Assess(node, gpu).display;
  return Html(
      R"(<article class="card{0}" id="gpu-{1}"><div class="pair"><h2>GPU {1}</h2>)"
      R"(<span class="verdict {2}">{3}</span></div><p class="model">{4}</p>{5}{6}{7}{11}{8})"
      R"(<footer><code>{9}</code> <code>{10}</code></footer></article>)"
      "\n",
      IsSick(state) ? " sick" : "", gpu.number, ToneOf(state), TitleOf(state), identity.name,
      Load(node, gpu, plot_span), Memory(Html("Memory"), gpu.tally), Notes(node, gpu, state),
      Holders(node, gpu, state), identity.uuid, identity.pci_bus_id, BoardNotes(node, gpu));
}

}  // namespace

Html GpuCards(const Node& node) {
  if (node.devices().AllGpus().empty()) {
    if (node.devices().driver().status == DriverStatus::kStarting ||
        (node.devices().driver_up() && !node.devices().inventory().completed_roll_call() &&
         node.devices().listed_gpus() > 0)) {
      return Html(R"(<section class="card empty" id="no-gpus"><h2>Starting</h2>)"
                  "<p>gputally is waiting for the driver's first answer.</p></section>");
    }
    const auto on_bus = static_cast<size_t>(node.devices().pci_gpus().value_or(0));
    if (on_bus > 0) {
      return Html(R"(<section class="card empty" id="no-gpus"><h2>{} cannot be read</h2>)"
                  "<p>The PCI bus has what the driver does not show.</p></section>",
                  CountText(on_bus, "GPU"));
    }
    std::string why = node.devices().pci_gpus() == 0 ? "There is no NVIDIA GPU on the PCI bus."
                                                     : "The driver shows none.";
    if (const std::string cause = node.devices().WhyNoGpus(); !cause.empty())
      why = "None can be read: " + cause + ".";
    return Html(
        R"(<section class="card empty" id="no-gpus"><h2>No GPUs</h2><p>{} Any that come need no )"
        R"(restart. Host and scheduler <a href="metrics">metrics</a> are served all the same.</p></section>)",
        why);
  }
  const Duration span = PlotSpan(node);
  Html cards;
  for (const Gpu* gpu : node.devices().AllGpus()) cards += GpuCard(node, *gpu, span);
  return Html(R"(<section class="gpus" id="gpus">{}</section>)", cards);
}

}  // namespace gputally
