// What `gputally report` makes of the reports of one node or of many.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "record/from_node.h"
#include "record/report.h"

namespace gputally {

inline constexpr char kNodeKey[] = "node";
inline constexpr std::string_view kSortOrders[] = {"held", "busy", "idle", "energy", "jobs"};

struct ReportShape {
  std::vector<std::string> keys;
  std::optional<std::string> user;  // Only this one's rows.
  std::optional<std::string> account;
  std::string sort;  // One of kSortOrders, with the most first; empty for the order of the values.

  // Those that each node's report must have.
  std::vector<std::string> KeysToAsk() const;
};

// Has the rows alone, without what the parts lack. A Slurm job counts once, on however many nodes.
// Throws std::runtime_error for a part that lacks a key.
Report MergeReports(const FromNodes<Report>& parts, const ReportShape& shape);

}  // namespace gputally
