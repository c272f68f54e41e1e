#include "store/fault_list.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "base/gzip.h"
#include "base/text.h"

namespace gputally {
namespace {

// Stands for a loss that no operator has cleared yet.
constexpr char kEarlierLoss[] = "unknown ones\t";
constexpr size_t kMaxLossBytes = 200;

// Each line is a name for people, a tab, and what tells this fault from a later one of its kind.
std::set<std::string> LinesFor(const HealthRecord& record) {
  std::set<std::string> lines;
  if (!record.loss.empty()) lines.insert(kEarlierLoss);
  for (const KnownGpu& gpu : record.gpus) {
    for (const Fault& fault : gpu.faults) {
      lines.insert(fmt::format("GPU {} {}{}\t{}", gpu.number, NameOf(fault.reason),
                               fault.code == 0 ? "" : fmt::format(" {}", fault.code),
                               fault.since.time_since_epoch().count()));
    }
  }
  return lines;
}

}  // namespace

FaultList::FaultList(const std::string& database_path) : path_(database_path + "-faults") {
  const std::optional<std::string> text = ReadGzipFile(path_);
  if (!text) return;
  listed_.emplace();
  for (const std::string_view line : Split(*text, "\n")) {
    if (!line.empty()) listed_->emplace(line);
  }
}

std::string FaultList::LossIn(const HealthRecord& record) const {
  const std::set<std::string> kept = LinesFor(record);
  std::vector<std::string> lost;
  for (const std::string& line : listed_.value_or(kept)) {
    if (!kept.contains(line)) lost.push_back(line.substr(0, line.find('\t')));
  }
  if (lost.empty()) return "";
  return "the store lacks faults that were active: " + Printable(Join(lost, ", "), kMaxLossBytes);
}

void FaultList::RemoveEnded(const HealthRecord& record) {
  if (!listed_) return;
  std::set<std::string> lines;
  std::ranges::set_intersection(*listed_, LinesFor(record), std::inserter(lines, lines.end()));
  if (!record.loss.empty()) lines.insert(kEarlierLoss);
  Replace(std::move(lines));
}

void FaultList::AddActive(const HealthRecord& record) { Replace(LinesFor(record)); }

void FaultList::Replace(std::set<std::string> lines) {
  if (lines == listed_) return;
  listed_ = std::move(lines);
  const std::string text = Join(std::vector(listed_->begin(), listed_->end()), "\n");
  if (OverwriteGzipFile(path_, text, 0644, /*sync=*/true)) return;
  // An outdated list would claim a loss where there is none.
  unlink(path_.c_str());
  listed_.reset();
}

}  // namespace gputally
