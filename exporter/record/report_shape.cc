#include "record/report_shape.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <stdexcept>

namespace gputally {
namespace {

struct MergedRow {
  Report::Row row;
  std::set<std::string> slurm_jobs;
};

// A report has no `mig_profile` if all its rows are of whole GPUs.
const std::string& ValueIn(const FromNode<Report>& part, const Report::Row& row,
                           const std::string& key) {
  static const std::string kNone;
  if (key == kNodeKey) return part.node;
  const std::vector<std::string>& keys = part.value.keys;
  const auto found = std::ranges::find(keys, key);
  if (found != keys.end()) return row.values.at(found - keys.begin());
  if (key == kMigProfileKey) return kNone;
  throw std::runtime_error("the report of " + part.node + " lacks the key " + key);
}

double FigureOf(const Report::Row& row, bool is_instance, std::string_view order) {
  if (order == "busy") return row.amounts.busy;
  if (order == "idle") return is_instance ? 0 : IdleSeconds(row.amounts);
  if (order == "energy") return row.amounts.joules;
  return order == "jobs" ? static_cast<double>(row.jobs) : row.amounts.held;
}

}  // namespace

std::vector<std::string> ReportShape::KeysToAsk() const {
  std::vector<std::string> asked = keys;
  std::erase(asked, kNodeKey);
  if (user && std::ranges::count(asked, "user") == 0) asked.emplace_back("user");
  if (account && std::ranges::count(asked, "account") == 0) asked.emplace_back("account");
  return asked;
}

Report MergeReports(const FromNodes<Report>& parts, const ReportShape& shape) {
  Report merged{.keys = shape.keys};
  if (std::ranges::count(merged.keys, kMigProfileKey) == 0)
    merged.keys.emplace_back(kMigProfileKey);
  const auto profile = std::ranges::find(merged.keys, kMigProfileKey) - merged.keys.begin();

  std::map<std::vector<std::string>, MergedRow> rows;
  for (const FromNode<Report>& part : parts) {
    merged.counts_jobs &= part.value.counts_jobs;
    for (const Report::Row& row : part.value.rows) {
      if ((shape.user && ValueIn(part, row, "user") != *shape.user) ||
          (shape.account && ValueIn(part, row, "account") != *shape.account)) {
        continue;
      }
      std::vector<std::string> values;
      values.reserve(merged.keys.size());
      for (const std::string& key : merged.keys) values.push_back(ValueIn(part, row, key));
      MergedRow& sum = rows[std::move(values)];
      sum.row.amounts += row.amounts;
      sum.row.jobs += std::clamp<int64_t>(row.jobs, 0, INT32_MAX);
      for (const std::string& id : row.slurm_jobs)
        sum.row.jobs -= sum.slurm_jobs.insert(id).second ? 0 : 1;
    }
  }

  merged.rows.reserve(rows.size());
  for (auto& [values, sum] : rows) merged.rows.emplace_back(std::move(sum.row)).values = values;
  const auto is_instance = [&](const Report::Row& row) { return !row.values[profile].empty(); };
  if (!shape.sort.empty()) {
    std::ranges::sort(merged.rows, [&](const Report::Row& a, const Report::Row& b) {
      const double more =
          FigureOf(a, is_instance(a), shape.sort) - FigureOf(b, is_instance(b), shape.sort);
      return more != 0 ? more > 0 : a.values < b.values;
    });
  }
  if (merged.keys.size() > shape.keys.size() && std::ranges::none_of(merged.rows, is_instance)) {
    merged.keys.pop_back();
    for (Report::Row& row : merged.rows) row.values.pop_back();
  }
  return merged;
}

}  // namespace gputally
