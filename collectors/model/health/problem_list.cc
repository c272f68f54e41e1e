#include "model/health/problem_list.h"

#include <algorithm>

#include "model/health/xid.h"

namespace gputally {
namespace {

// Of one reason. They all end together, so further Xids would add nothing to the verdict.
constexpr ptrdiff_t kMaxCodes = 8;

Reason ReasonOf(const Problem& problem) { return problem.fault.reason; }

}  // namespace

Problem* ProblemList::FindOrAdd(const Fault& fault, Time seen) {
  const auto same_reason = std::ranges::equal_range(problems_, fault.reason, {}, ReasonOf);
  for (Problem& problem : same_reason) {
    if (problem.fault.code == fault.code) return &problem;
  }
  if (std::ssize(same_reason) >= kMaxCodes) return &same_reason.back();
  return &*problems_.insert(same_reason.end(), {.fault = fault, .first_seen = seen});
}

void ProblemList::Note(Fault fault, Duration grace, Time seen, const std::string& remark) {
  Problem& problem = *FindOrAdd(fault, seen);
  problem.last_seen = std::max(problem.last_seen, std::optional(seen));
  problem.last_date = std::max(problem.last_date, fault.since);
  problem.fault.detail = std::move(fault.detail);
  if (problem.active || seen - problem.first_seen < grace) return;
  problem.active = true;
  changes_.push_back({EventKind::kFault, problem.fault, remark});
}

void ProblemList::Recall(const Fault& fault) {
  Problem& problem = *FindOrAdd(fault, {});
  problem.active = true;
  problem.last_date = std::max(problem.last_date, fault.since);
  problem.fault.since = std::min(problem.fault.since, fault.since);
}

std::vector<Fault> ProblemList::EndIf(const std::function<bool(const Problem&)>& ends,
                                      const std::string& why, EventKind kind) {
  std::vector<Fault> ended;
  std::erase_if(problems_, [&](const Problem& problem) {
    if (!ends(problem)) return false;
    if (problem.active) ended.push_back(problem.fault);
    return true;
  });
  for (const Fault& fault : ended) changes_.push_back({kind, fault, why});
  return ended;
}

void ProblemList::End(Reason reason, const std::string& why) {
  EndIf([reason](const Problem& problem) { return problem.fault.reason == reason; }, why);
}

void ProblemList::DropSuspicions() {
  std::erase_if(problems_, [](const Problem& problem) { return !problem.active; });
}

std::string TitleOf(const Fault& fault) {
  return std::string(NameOf(fault.reason)) +
         (fault.code == 0 ? "" : " " + std::to_string(fault.code));
}

std::string Explain(const Fault& fault) {
  if (fault.reason == Reason::kXid) {
    return "Code " + std::to_string(fault.code) + ": " +
           std::string(MeaningOf(fault.code).description) + ".";
  }
  return std::string(TermOf(fault.reason).meaning) +
         (fault.detail.empty() ? "" : " (" + fault.detail + ")");
}

}  // namespace gputally
