// Whether a command is about this node or about a cluster.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cli/record_source.h"
#include "cluster/cluster.h"

namespace gputally {

struct ScopeOptions {
  bool cluster = false;
  bool local = false;
  std::string nodes;  // In place of those that are configured.
  std::optional<Duration> timeout;
};

struct Scope {
  RecordLocation node;
  std::unique_ptr<Cluster> cluster;  // Null if the command is about this node.

  // Says on stderr what the cluster's answer lacks, and gives the exit status.
  int Conclude() const;
};

// Unless the options decide, it is the cluster if one is configured, and this machine has no GPU,
// present or remembered. Throws UsageError.
Scope ChooseScope(RecordLocation location, const ScopeOptions& options);

// That name, or the caller's for "me".
std::string UserNamed(const std::string& name);

}  // namespace gputally
