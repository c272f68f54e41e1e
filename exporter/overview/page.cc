#include "overview/page.h"

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "metrics/cuda_metrics.h"
#include "overview/gpu_card.h"
#include "overview/style.h"
#include "overview/widgets.h"

namespace gputally {
namespace {

constexpr int kRefreshSeconds = 5;

Html DriverNotice(const Node& node) {
  using enum DriverStatus;
  const DriverReport& driver = node.devices().driver();
  if (driver.status == kOk) {
    if (node.devices().pci_gpus().value_or(0) <= node.devices().listed_gpus()) return {};
    return Html(R"(<p class="note banner bad">The driver lists {} of the {} on the PCI bus. )"
                "dmesg may say why.</p>",
                node.devices().listed_gpus(),
                CountText(static_cast<size_t>(*node.devices().pci_gpus()), "GPU"));
  }
  const bool expected = driver.status == kStarting || driver.status == kPaused ||
                        driver.status == kAsleep ||
                        (node.devices().gpus().empty() && node.devices().pci_gpus() == 0);
  return Html(R"(<p class="note banner {}"><b>Driver: {}.</b> {} {}<small>{}</small></p>)",
              expected ? "warn" : "bad", NameOf(driver.status), TermOf(driver.status).meaning,
              TermOf(driver.status).remedy, driver.detail);
}

Html Tile(std::string_view title, std::string_view value, std::string_view remark,
          std::string_view tone = "") {
  return Html(R"(<div class="tile {}"><h2>{}</h2><b>{}</b><small>{}</small></div>)", tone, title,
              value, remark);
}

size_t CountUnhealthy(const Node& node) {
  return std::ranges::count_if(node.devices().AllGpus(),
                               [](const Gpu* gpu) { return !gpu->healthy(); });
}

Html GpuTiles(const Node& node) {
  if (node.devices().AllGpus().empty()) return {};
  double load_sum = 0;
  size_t measured = 0;
  for (const Gpu& gpu : node.devices().gpus()) {
    if (const std::optional<double> load = gpu.RecentLoad(node.now())) {
      load_sum += *load;
      ++measured;
    }
  }
  const size_t unhealthy = CountUnhealthy(node);
  const size_t total = node.devices().AllGpus().size();
  const size_t idle = std::ranges::count_if(node.devices().gpus(),
                                            [&](const Gpu& gpu) { return IsHeldIdle(node, gpu); });
  const size_t waiting = node.scheduler().queue().CountWaiting();

  Html tiles = Tile("Healthy", fmt::format("{} of {}", total - unhealthy, total),
                    "GPUs fit for work", unhealthy > 0 ? "bad" : "");
  tiles += Tile("Busy",
                PercentText(measured > 0 ? std::optional(load_sum / static_cast<double>(measured))
                                         : std::nullopt),
                "last minute, " + CountText(measured, "GPU"));
  if (node.accounting().enabled()) {
    tiles +=
        Tile("Held but idle", std::to_string(idle), "GPUs taken, not used", idle > 0 ? "warn" : "");
  }
  tiles += Tile("Leases", std::to_string(node.scheduler().leases().active().size()),
                CountText(waiting, "job") + " waiting");
  return tiles;
}

Html HostMemoryTile(const Node& node) {
  const HostMemory& memory = node.host().memory();
  const std::optional<double> usable = node.host().UsableMemory();
  std::optional<double> used;
  if (memory.physical && memory.available) used = *memory.physical - *memory.available;
  const bool over = used && usable && *used > *usable;
  const bool capped = memory.cgroup_limit && memory.cgroup_limit < memory.physical;
  return Html(R"(<div class="tile host {}"><h2>Host memory</h2><b>{}</b> in use{}{})"
              "<small>Budget {}: {:g}% of {}{} physical</small></div>",
              over ? "bad" : "", SizeText(used), over ? ", over budget" : "",
              Bar(used, memory.physical, usable), SizeText(usable),
              node.host().memory_fraction() * 100,
              capped ? "the cgroup's " + SizeText(memory.cgroup_limit) + "; " : "",
              SizeText(memory.physical));
}

Html Cards(const Node& node) {
  if (node.devices().AllGpus().empty()) {
    return Html(
        R"(<section class="card empty"><h2>No GPUs</h2><p>{} Any that come need no restart. )"
        R"(Host and scheduler <a href="metrics">metrics</a> are served all the same.</p></section>)",
        node.devices().pci_gpus() == 0 ? "There is no NVIDIA GPU on the PCI bus."
                                       : "The driver shows none.");
  }
  const Duration span = PlotSpan(node);
  Html cards;
  for (const Gpu* gpu : node.devices().AllGpus()) cards += GpuCard(node, *gpu, span);
  return Html(R"(<section class="gpus">{}</section>)", cards);
}

Html PropertiesOf(const CudaDevice& device) {
  Html rows;
  for (const auto& [title, value] : DescribeProperties(device)) {
    rows += Html(R"(<div class="pair"><dt>{}</dt><dd>{}</dd></div>)", title, value);
  }
  return Html("<p class=\"model\">{}</p><dl>{}</dl>", device.name, rows);
}

// Nothing here folds away, since each refresh would fold it again. GPUs that are alike share a
// list.
Html CudaProperties(const Node& node) {
  struct Kind {
    Html properties;
    std::vector<std::string> gpus;
  };
  std::vector<Kind> kinds;
  for (const Gpu& gpu : node.devices().gpus()) {
    const CudaDevice* device = node.devices().CudaDeviceOf(gpu);
    if (device == nullptr) continue;
    Html properties = PropertiesOf(*device);
    auto kind = std::ranges::find(kinds, properties, &Kind::properties);
    if (kind == kinds.end()) kind = kinds.insert(kind, {std::move(properties)});
    kind->gpus.push_back(std::to_string(gpu.number));
  }
  Html sections;
  if (node.devices().cuda() && !node.devices().cuda()->error.empty() &&
      !node.devices().gpus().empty()) {
    sections = Html(R"(<p class="note banner warn">CUDA failed to describe the GPUs: )"
                    "<code>{}</code></p>",
                    node.devices().cuda()->error);
  }
  for (const Kind& kind : kinds) {
    sections += Html(R"(<section class="card cuda"><h2>CUDA properties of GPU {}</h2>{}</section>)",
                     Join(kind.gpus, ", "), kind.properties);
  }
  return sections;
}

// The tab's title and icon tell of trouble while it is in the background.
Html Head(const Node& node) {
  const size_t unhealthy = CountUnhealthy(node);
  return Html(
      R"(<meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">)"
      R"(<meta http-equiv="refresh" content="{}"><title>{}{} · gputally</title>)"
      R"(<link rel="icon" href="data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' )"
      R"(viewBox='0 0 16 16'%3E%3Cpath fill='%23{}' d='M1 8h4v7H1zM6 1h4v14H6zM11 5h4v10h-4z'/%3E)"
      R"(%3C/svg%3E"><style>{}</style>)",
      kRefreshSeconds, unhealthy > 0 ? Html("{} unhealthy · ", unhealthy) : Html(),
      node.host().name(), unhealthy > 0 ? "d92d20" : "2970d6", Html::Constant<kOverviewStyle>());
}

Html Header(const Node& node) {
  const DriverReport& driver = node.devices().driver();
  Html facts("<span>gputally {}</span> ", node.host().version());
  if (driver.status == DriverStatus::kOk) {
    for (const auto& [title, version] :
         {std::pair("driver", &driver.version), {"CUDA", &driver.cuda_version}}) {
      if (!version->empty()) facts += Html("<span>{} <bdi>{}</bdi></span> ", title, *version);
    }
  }
  return Html(R"(<header><h1>{}</h1><p>{}<a href="metrics">Metrics</a></p></header>)",
              node.host().name(), facts);
}

}  // namespace

std::string RenderOverview(const Node& node) {
  return Html(
             "<!doctype html>\n<html lang=\"en\"><head>{}</head>\n<body>{}<main>{}"
             "<section class=\"tiles\">{}{}</section>\n{}{}</main>\n"
             "<footer>Refreshes every {} s. Busy is the share of the last minute; hatched time was "
             "not observed.</footer></body></html>\n",
             Head(node), Header(node), DriverNotice(node), GpuTiles(node), HostMemoryTile(node),
             Cards(node), CudaProperties(node), kRefreshSeconds)
      .text();
}

std::string RenderOverviewUnavailable() {
  return Html(R"(<!doctype html><meta http-equiv="refresh" content="{0}"><title>gputally</title>)"
              "<p>gputally's main loop did not answer in time. Trying again in {0} s.</p>\n",
              kRefreshSeconds)
      .text();
}

}  // namespace gputally
