#pragma once

#include <fmt/core.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/text.h"

namespace gputally {

// The exit status of a command whose answer lacks something.
inline constexpr int kIncompleteStatus = 3;

// What an answer lacks, by the evidence. Nodes that lack alike share a line.
class Lacks {
 public:
  // `what` is safe for a terminal, and so is the node's name. That may be empty.
  void Add(const std::string& node, const std::string& what) {
    std::set<std::string>& nodes = nodes_[what];
    if (!node.empty()) nodes.insert(node);
  }

  bool empty() const { return nodes_.empty(); }

  std::vector<std::string> Lines() const {
    std::vector<std::string> lines;
    lines.reserve(nodes_.size());
    for (const auto& [what, nodes] : nodes_) {
      lines.push_back(nodes.empty()
                          ? what
                          : fmt::format("{}: {}", Join({nodes.begin(), nodes.end()}, ","), what));
    }
    return lines;
  }

 private:
  std::map<std::string, std::set<std::string>> nodes_;
};

}  // namespace gputally
