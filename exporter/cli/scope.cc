#include "cli/scope.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <stdexcept>

#include "base/host_list.h"
#include "base/text.h"
#include "base/usage_error.h"
#include "cli/output.h"
#include "control/client.h"
#include "sampler/owners/resolver.h"
#include "sources/host/host.h"
#include "store/directory.h"
#include "store/reader.h"

namespace gputally {
namespace {

bool HasOrRemembersGpus(const Settings& settings) {
  try {
    if (!ReadPciGpus(settings.path.sysfs, settings.path.procfs).expected.empty()) return true;
    const auto stored = ReadStoredHealth(DirectoryForReading(settings.state.directory));
    return stored && !stored->gpus.empty();
  } catch (const std::runtime_error&) {
    return false;
  }
}

bool IsGpuNode(const Settings& settings) {
  try {
    const auto status = ParseJson<Status>(ControlClient(settings.control.socket).Ask({"status"}));
    return !status.gpus.empty() || status.pci_gpus > 0;
  } catch (const std::runtime_error&) {
    return HasOrRemembersGpus(settings);  // A login node needs no daemon.
  }
}

}  // namespace

int Scope::Conclude() const {
  if (!cluster || cluster->lacks().empty()) return 0;
  std::vector<std::string> lines = cluster->lacks().Lines();
  lines.insert(lines.begin(), "this answer is incomplete:");
  Say(lines);
  return kIncompleteStatus;
}

Scope ChooseScope(RecordLocation location, const ScopeOptions& options) {
  Settings::Cluster cluster = location.settings.cluster;
  const bool is_asked_for = options.cluster || !options.nodes.empty();
  if (is_asked_for && location.store_is_named)
    throw UsageError("--state.directory is one node's, so it excludes --cluster and --nodes");
  if (!is_asked_for && (options.local || location.store_is_named || !cluster.is_configured() ||
                        IsGpuNode(location.settings)))
    return {std::move(location)};
  if (!options.nodes.empty()) {
    try {
      ExpandHosts(options.nodes);
    } catch (const std::invalid_argument& error) {
      throw UsageError(
          fmt::format("--nodes is '{}', but {}", Printable(options.nodes, 80), error.what()));
    }
    // Prometheus would answer for all nodes.
    cluster = {.nodes = options.nodes, .http_config_file = cluster.http_config_file};
  }
  return {std::move(location), std::make_unique<Cluster>(std::move(cluster), options.timeout)};
}

std::string UserNamed(const std::string& name) {
  return name == "me" ? LookUpUser(getuid()).value_or(std::to_string(getuid())) : name;
}

}  // namespace gputally
