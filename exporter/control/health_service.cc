#include "control/health_service.h"

#include <fmt/format.h>

#include "base/text.h"
#include "control/event_json.h"
#include "control/protocol.h"
#include "loop/now.h"

namespace gputally {
namespace {

constexpr size_t kMaxReasonBytes = 200;

void Explain(int gpu, const Devices::Clearance& clearance, std::vector<std::string>& sentences) {
  if (clearance.forgotten) {
    sentences.push_back(fmt::format("GPU {}: it was missing, and is now forgotten", gpu));
    return;
  }
  for (const Fault& fault : clearance.ended)
    sentences.push_back(fmt::format("GPU {}: cleared {}", gpu, TitleOf(fault)));
  for (const Fault& fault : clearance.standing) {
    const bool on_bus = fault.reason == Reason::kMissing;
    sentences.push_back(fmt::format(
        "GPU {}: {} still stands. {} {}", gpu, TitleOf(fault),
        on_bus ? "It is on the PCI bus, and the driver does not list it." : Explain(fault),
        on_bus ? "To do without it, add its address to collect.skip_gpus."
               : TermOf(fault.reason).remedy));
  }
}

}  // namespace

std::string CheckLine(const Verdict& verdict) { return Printable(verdict.Line(), 1000); }

std::string HealthService::Check(std::string_view gpu) {
  supervisor_.Review();
  const bool known_later =
      !supervisor_.ready() && supervisor_.node().devices().Find(gpu) == nullptr;
  if (!gpu.empty() && known_later) return "ok " + CheckLine({.why = "starting"});
  return "ok " + CheckLine(Judge(supervisor_.node().devices(), supervisor_.ready(),
                                 gpu.empty() ? nullptr : &GpuNamed(gpu)));
}

void HealthService::Events(const Caller& caller, const EventQuery& query) {
  supervisor_.keeper().FindEvents(query, [this, caller](const HealthKeeper::Events& found) {
    server_.Reply(caller.connection,
                  fmt::format("ok {} {}", found.from_store ? kFromStore : kFromMemory,
                              EventsJson(found.events)));
  });
}

void HealthService::Drain(const Caller& caller, std::string_view gpu, std::string_view reason) {
  const Gpu& drained = GpuNamed(gpu);
  const int number = drained.number;
  if (drained.identity.uuid.empty()) {
    throw std::runtime_error(
        fmt::format("GPU {} has never told its UUID, and gets no work as it is", number));
  }
  if (reason.size() > kMaxReasonBytes)
    throw std::runtime_error(fmt::format("the reason is over {} bytes", kMaxReasonBytes));
  supervisor_.node().ChangeDevices([&](Devices& devices) {
    devices.Drain(number, Printable(reason, 4 * kMaxReasonBytes), Now());
  });
  ReplyAfterSaving(caller,
                   {fmt::format("GPU {}: drained until `gputally clear-fault {}`", number, number)},
                   true);
}

void HealthService::ClearFault(const Caller& caller, std::string_view gpu, bool explain) {
  std::vector<int> numbers;
  for (const Gpu* each :
       gpu == "all" ? supervisor_.node().devices().AllGpus() : std::vector{&GpuNamed(gpu)})
    numbers.push_back(each->number);
  std::vector<std::string> sentences;
  supervisor_.node().ChangeDevices([&](Devices& devices) {
    for (const int number : numbers) {
      Explain(number, devices.ClearFault(number, fmt::format("uid {}", caller.uid), WallNow()),
              sentences);
    }
  });
  if (sentences.empty())
    sentences.push_back(gpu == "all" ? "no GPU has a fault"
                                     : fmt::format("GPU {}: it has no fault", numbers.at(0)));
  ReplyAfterSaving(caller, std::move(sentences), explain);
}

void HealthService::ReplyAfterSaving(const Caller& caller, std::vector<std::string> sentences,
                                     bool explain) {
  supervisor_.Review();
  on_change_();
  supervisor_.keeper().AfterSaving([this, caller, sentences = std::move(sentences),
                                    explain](const std::string& failure) {
    std::string reply = "ok";
    if (explain) {
      reply += ' ' + Join(sentences, "\t");
      if (!failure.empty())
        reply += "\tThis is in force, but a restart would forget it: " + Printable(failure, 500);
    }
    server_.Reply(caller.connection, reply);
  });
}

const Gpu& HealthService::GpuNamed(std::string_view name) const {
  const Gpu* gpu = supervisor_.node().devices().Find(name);
  if (gpu == nullptr) throw std::runtime_error("unknown GPU '" + Printable(name, 80) + "'");
  return *gpu;
}

}  // namespace gputally
