#include "sidecar/job_map_keeper.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "base/uptime.h"
#include "sidecar/grpc_call.h"
#include "sidecar/job_map_writer.h"

namespace gputally {

JobMapKeeper::JobMapKeeper(Options options, Time now)
    : options_(std::move(options)),
      admin_claims_(options_.admin_namespaces, options_.own_pod),
      valid_until_(now + options_.valid_for) {}

std::vector<Pod> JobMapKeeper::AskKubelet() const try {
  std::vector<Pod> pods =
      ParsePodList(CallGrpc(options_.socket, kListPodResources, options_.timeout));
  const auto is_own = [&](const Pod& pod) {
    return pod.k8s_namespace + "/" + pod.name == options_.own_pod;
  };
  if (!options_.own_pod.empty() && std::ranges::none_of(pods, is_own)) {
    throw std::runtime_error(fmt::format("its list lacks this pod, {}; it may still be starting",
                                         Printable(options_.own_pod)));
  }
  return pods;
} catch (const std::runtime_error& error) {
  throw std::runtime_error(
      fmt::format("cannot ask the kubelet at {}: {}", Printable(options_.socket), error.what()));
}

// The kubelet does not say when a pod got its GPU, so a line is dated by when it first came.
HolderLines JobMapKeeper::WithStarts(const HolderLines& lines) {
  const std::chrono::duration<double> came = Uptime() - options_.interval / 2;
  const std::string word = starts_ ? fmt::format(" since_boot={:.2f}", came.count()) : "";
  Starts known = std::exchange(starts_, Starts()).value_or(Starts());
  HolderLines dated;
  for (const auto& [file, holders] : lines) {
    for (const std::string& holder : holders) {
      const std::string& start = known.try_emplace({file, holder}, word).first->second;
      starts_->emplace(std::pair(file, holder), start);
      dated[file].insert(holder + start);
    }
  }
  return dated;
}

bool JobMapKeeper::Refresh(Time now) {
  const bool was_fresh = std::exchange(fresh_, false);
  std::set<std::string> warnings;
  try {
    const std::vector<Pod> pods = AskKubelet();
    admin_claims_.See(pods);
    Holders holders = HoldersOf(pods, admin_claims_);
    HolderLines lines = WithStarts(holders.lines);
    lines.merge(holders.unidentified);
    const auto until = std::chrono::ceil<std::chrono::seconds>(now + options_.valid_for);
    WriteJobMap(options_.directory, lines, until, options_.interval);
    valid_until_ = until;
    fresh_ = true;
    warnings = std::move(holders.left_out);
    if (!was_fresh) {
      log::Info("the kubelet answers; {} GPU(s) or MIG instance(s) are given to pods",
                holders.lines.size());
    }
  } catch (const std::runtime_error& error) {
    warnings.insert(error.what());
  }
  if (!fresh_ && now >= valid_until_) {
    warnings.insert(
        fmt::format("no answer is newer than {}, so pods without a process on their "
                    "GPU are no longer billed",
                    FormatDuration(options_.valid_for)));
    try {
      WithdrawJobMap(options_.directory);
    } catch (const std::runtime_error& error) {
      warnings.insert(error.what());
    }
  }
  for (const std::string& warning : warnings) {
    if (!warnings_.contains(warning)) log::Write(log::Level::kWarning, warning);
  }
  warnings_ = std::move(warnings);
  return fresh_;
}

}  // namespace gputally
