#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

#include "sidecar/pod_resources.h"

namespace gputally {

// The job map's lines, such as "namespace=nlp pod=chat-0 container=main", by the name of their
// file.
using HolderLines = std::map<std::string, std::set<std::string>>;

struct Holders {
  HolderLines lines;
  std::set<std::string> left_out;  // For the log: each GPU that was given and is not in the lines.
};

Holders HoldersOf(std::span<const Pod> pods);

}  // namespace gputally
