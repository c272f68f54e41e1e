#include <algorithm>
#include <set>
#include <vector>

#include "base/text.h"
#include "model/assessment.h"
#include "model/health/verdict.h"
#include "overview/sections.h"
#include "overview/widgets.h"

namespace gputally {
namespace {

size_t UnlistedGpus(const Node& node) {
  const double excess = node.devices().pci_gpus().value_or(0) - node.devices().listed_gpus();
  return node.devices().driver_up() && excess > 0 ? static_cast<size_t>(excess) : 0;
}

Html DriverBanner(const Node& node) {
  const DriverReport& driver = node.devices().driver();
  const auto banner = [](std::string_view tone, const Html& content) {
    return Html(R"(<p class="note banner {}" id="driver">{}</p>)", tone, content);
  };
  if (UnlistedGpus(node) > 0) {
    return banner("bad", Html("The driver lists {} of the {} on the PCI bus. dmesg may say why.",
                              node.devices().listed_gpus(),
                              CountText(static_cast<size_t>(*node.devices().pci_gpus()), "GPU")));
  }
  const bool failed = DriverHasFailed(node);
  if (node.devices().driver_up() || (!failed && node.devices().pci_gpus() == 0)) return {};
  const Term<DriverStatus>& term = TermOf(driver.status);
  return banner(failed ? "bad" : "calm", Html("<b>Driver: {}.</b> {} {}<small>{}</small>",
                                              term.name, term.meaning, term.remedy, driver.detail));
}

Html RecordBanner(const Node& node) {
  const std::string doubt = DoubtAboutRecord(node.devices());
  if (doubt.empty() || node.devices().awaits_record()) return {};
  return Html(
      R"(<p class="note banner warn" id="record"><b>Cannot tell whether this node is fit:</b> {}</p>)",
      Commands(doubt));
}

// "ada", or "ada +2".
Html FirstHolder(const Node& node, const Gpu& gpu) {
  std::vector<std::string> names;
  std::set<std::string> seen;
  for (const auto* entry : OwnersOn(node, gpu)) {
    const std::string& name = ShortName(entry->first.owner);
    if (entry->second.total.allocated.has_value() && seen.insert(name).second)
      names.push_back(name);
  }
  if (names.empty()) return {};
  return Html("<bdi>{}</bdi>{}", names.front(),
              names.size() > 1 ? Html(" +{}", names.size() - 1) : Html());
}

Html Chips(const Node& node) {
  const std::vector<const Gpu*> gpus = node.devices().AllGpus();
  if (gpus.empty()) return {};
  Html chips;
  std::vector<std::string> free;
  size_t sick = 0;
  size_t weak = 0;
  bool some_are_unknown = false;
  for (const Gpu* gpu : gpus) {
    const DisplayState state = Assess(node, *gpu).display;
    if (state == DisplayState::kFree) free.push_back(std::to_string(gpu->number));
    if (IsSick(state)) ++sick;
    if (!node.devices().WeaknessesOf(*gpu).empty()) ++weak;
    some_are_unknown |= state == DisplayState::kUnknown;
    chips += Html(R"(<a class="chip {0}" href="#gpu-{1}" data-key="{1}" title="{2}">)"
                  "<b>{1}</b> <span>{3}</span><small>{4}</small></a>",
                  ToneOf(state), gpu->number, TermOf(state).meaning, TitleOf(state),
                  FirstHolder(node, *gpu));
  }
  const bool reads = node.devices().driver_up();
  const Html summary = !reads || (free.empty() && some_are_unknown)
                           ? Html("Which GPUs are free is not known now")
                       : free.empty() ? Html("No GPU is free")
                                      : Html("Free: GPU {}", Join(free, ", "));
  return Html(R"(<section class="card" id="glance"><div class="pair"><h2>{}</h2>)"
              R"(<span id="healthy" class="{}">{}</span></div><nav>{}</nav></section>)",
              summary,
              sick > 0   ? "bad"
              : weak > 0 ? "warn"
                         : "dim",
              reads ? Html("{} of {} healthy{}", std::ranges::count_if(gpus, &Gpu::healthy),
                           gpus.size(), weak > 0 ? Html(", {} weak", weak) : Html())
                    : Html(),
              chips);
}

// What has struck several GPUs, such as a dead fabric, is told once.
Html Troubles(const Node& node, WallTime now) {
  struct Group {
    Trouble trouble;
    std::vector<std::string> gpus;
  };
  std::vector<Group> groups;
  for (const Gpu* gpu : node.devices().AllGpus()) {
    for (Trouble& trouble : TroublesOf(node, *gpu, now)) {
      auto group = std::ranges::find_if(groups, [&](const Group& each) {
        return each.trouble.title == trouble.title &&
               each.trouble.explanation == trouble.explanation &&
               std::chrono::abs(each.trouble.since - trouble.since) < std::chrono::minutes(1);
      });
      if (group == groups.end()) {
        group = groups.insert(group, {std::move(trouble)});
      } else {
        for (Owner& owner : trouble.owners) {
          if (std::ranges::count(group->trouble.owners, owner) == 0)
            group->trouble.owners.push_back(std::move(owner));
        }
      }
      group->gpus.push_back(std::to_string(gpu->number));
    }
  }
  Html banners;
  for (const auto& [trouble, gpus] : groups) {
    const std::string which = Join(gpus, ", ");
    banners += Html(
        R"(<p class="note banner trouble {}" data-key="{} {}"><b>GPU {}: {}</b> since {}. {} )"
        "<em>{}</em>{}</p>",
        trouble.title == NameOf(Reason::kDrained) ? "warn" : "bad", which, trouble.title, which,
        trouble.title, SinceText(trouble.since, now), trouble.explanation, Commands(trouble.remedy),
        trouble.owners.empty() ? Html()
                               : Html("<small>On it then: {}</small>", Who(trouble.owners)));
  }
  return banners;
}

}  // namespace

Html Glance(const Node& node, WallTime now) {
  return Html("{}{}{}{}", DriverBanner(node), RecordBanner(node), Chips(node), Troubles(node, now));
}

std::string Headline(const Node& node) {
  const DriverStatus driver = node.devices().driver().status;
  if (DriverHasFailed(node)) return fmt::format("Driver: {}", NameOf(driver));
  std::vector<std::string> sick;
  for (const Gpu* gpu : node.devices().AllGpus()) {
    if (const DisplayState state = Assess(node, *gpu).display; IsSick(state))
      sick.push_back(fmt::format("GPU {} {}", gpu->number, NameOf(state)));
  }
  if (!sick.empty())
    return sick.size() == 1 ? sick.front() : fmt::format("{} unhealthy", sick.size());
  return UnlistedGpus(node) > 0 ? CountText(UnlistedGpus(node), "GPU") + " missing" : "";
}

}  // namespace gputally
