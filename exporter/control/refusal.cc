#include "control/refusal.h"

#include <fmt/format.h>

#include "base/text.h"
#include "base/units.h"
#include "control/protocol.h"

namespace gputally {
namespace {

std::string ExplainGivenAway(const Audience& audience, const Owner& holder) {
  const Owner shown = audience.Shown(holder);
  if (!shown.slurm_job.empty()) return "allocated to Slurm job " + Printable(shown.slurm_job);
  if (!holder.slurm_job.empty()) return "allocated to a Slurm job";
  if (!shown.pod.empty()) return "allocated to pod " + Printable(shown.pod);
  return holder.pod.empty() ? "allocated in the job map" : "allocated to a pod";
}

std::string Explain(const Audience& audience, const Rejection& rejection) {
  switch (rejection.obstacle) {
    case Obstacle::kNotVisible:
      return "not in CUDA_VISIBLE_DEVICES";
    case Obstacle::kTooSmall:
      return fmt::format("has only {} of memory in all", FormatSize(rejection.bytes));
    case Obstacle::kUnhealthy:
      return fmt::format("unhealthy ({})",
                         fmt::join(NamesOf(rejection.gpu->UnhealthyReasons()), ", "));
    case Obstacle::kMigMode:
      return "in MIG mode";
    case Obstacle::kProhibited:
      return "its compute mode is prohibited";
    case Obstacle::kMemoryUnknown:
      return "its free memory is not known";
    case Obstacle::kProcessesUnknown:
      return "its processes are not known";
    case Obstacle::kLeasedExclusively:
      return "leased exclusively";
    case Obstacle::kGivenAway:
      return ExplainGivenAway(audience, rejection.holder);
    case Obstacle::kInUse:
      return "in use by a lease or a process";
    case Obstacle::kMemoryTaken:
      return fmt::format("only {} of memory is free and not promised", FormatSize(rejection.bytes));
    case Obstacle::kAwaited:
      return "a job that came earlier waits for it";
  }
  return {};
}

std::string DriverNote(const Node& node) {
  if (node.devices().driver().status == DriverStatus::kOk) return {};
  return fmt::format(" (driver status: {})", NameOf(node.devices().driver().status));
}

}  // namespace

std::string ExplainRefusal(const Node& node, const Audience& audience, const Pool& pool,
                           const JobRequest& request, const Placement& placement) {
  if (pool.devices().empty()) return ExplainEmpty(node, pool);
  std::string text = fmt::format("pool {} has {} suitable GPU{}, and the job needs {}", pool.name(),
                                 placement.suitable.size(),
                                 placement.suitable.size() == 1 ? "" : "s", request.gpus);
  text += DriverNote(node);
  for (const Rejection& rejection : placement.rejections) {
    if (request.is_test && rejection.obstacle == Obstacle::kNotVisible) continue;
    text += fmt::format("{}{}: {}", kGpuReasonMark, rejection.gpu->number,
                        Explain(audience, rejection));
  }
  return text;
}

std::string ExplainEmpty(const Node& node, const Pool& pool) {
  std::string text = fmt::format("pool {} is empty", pool.name());
  if (!pool.holds_gpus()) return text;
  text +=
      node.devices().gpus().empty() ? ": there are no GPUs" : ": none of its GPUs has been seen";
  return text + DriverNote(node);
}

std::string ExplainAllDown(const Node& node, const Pool& pool) {
  return fmt::format("every device of pool {} is down or unhealthy{}", pool.name(),
                     DriverNote(node));
}

}  // namespace gputally
