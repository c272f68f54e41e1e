#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

#include "sidecar/admin_claims.h"
#include "sidecar/pod_resources.h"

namespace gputally {

// The job map's lines, such as "namespace=nlp pod=chat-0 container=main", by the name of their
// file.
using HolderLines = std::map<std::string, std::set<std::string>>;

struct Holders {
  HolderLines lines;
  // The same for GPUs that cannot be told. gputally finds no GPU by these files' names, and so
  // reports that it could not place them.
  HolderLines unidentified;
  std::set<std::string> left_out;  // For the log: each GPU that was given and is not in the lines.
};

Holders HoldersOf(std::span<const Pod> pods, const AdminClaims& admin = {});

}  // namespace gputally
