#include "model/devices/gpu_health.h"

#include "model/devices/xid.h"

namespace gputally {
namespace {

// Of one reason. They all end together, so further Xids would add nothing to the verdict.
constexpr ptrdiff_t kMaxCodes = 8;

Reason ReasonOf(const GpuHealth::Problem& problem) { return problem.fault.reason; }

}  // namespace

GpuHealth::Problem* GpuHealth::FindOrAdd(const Fault& fault, Time seen) {
  const auto same_reason = std::ranges::equal_range(problems_, fault.reason, {}, ReasonOf);
  for (Problem& problem : same_reason) {
    if (problem.fault.code == fault.code) return &problem;
  }
  if (std::ssize(same_reason) >= kMaxCodes) return &same_reason.back();
  return &*problems_.insert(same_reason.end(), {.fault = fault, .first_seen = seen});
}

void GpuHealth::Note(Fault fault, Duration grace, Time seen) {
  Problem& problem = *FindOrAdd(fault, seen);
  problem.last_seen = seen;
  problem.fault.detail = std::move(fault.detail);
  if (problem.stands || seen - problem.first_seen < grace) return;
  problem.stands = true;
  changes_.push_back({EventKind::kFault, problem.fault});
}

void GpuHealth::Recall(const Fault& fault) {
  Problem& problem = *FindOrAdd(fault, {});
  problem.stands = true;
  problem.fault.since = std::min(problem.fault.since, fault.since);
}

std::vector<Fault> GpuHealth::EndIf(const std::function<bool(const Problem&)>& ends,
                                    const std::string& why, EventKind kind) {
  std::vector<Fault> ended;
  std::erase_if(problems_, [&](const Problem& problem) {
    if (!ends(problem)) return false;
    if (problem.stands) ended.push_back(problem.fault);
    return true;
  });
  for (const Fault& fault : ended) changes_.push_back({kind, fault, why});
  return ended;
}

void GpuHealth::End(Reason reason, const std::string& why) {
  EndIf([reason](const Problem& problem) { return problem.fault.reason == reason; }, why);
}

void GpuHealth::DropSuspicions() {
  std::erase_if(problems_, [](const Problem& problem) { return !problem.stands; });
}

std::vector<Fault> GpuHealth::Faults() const {
  std::vector<Fault> faults;
  for (const Problem& problem : problems_) {
    if (problem.stands) faults.push_back(problem.fault);
  }
  return faults;
}

bool GpuHealth::Stands(Reason reason) const {
  return std::ranges::any_of(problems_, [reason](const Problem& problem) {
    return problem.stands && problem.fault.reason == reason;
  });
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
