#include "control/health_service.h"

#include <fmt/format.h>

#include "base/text.h"
#include "model/health/remedy.h"
#include "record/board.h"

namespace gputally {
namespace {

constexpr size_t kMaxReasonBytes = 200;
constexpr size_t kMaxFindings = 10;

}  // namespace

ControlReply HealthService::Check(const Caller& caller, Words words) {
  const bool is_strict = !words.empty() && words.back() == "strict";
  if (words.size() > (is_strict ? 2U : 1U)) Refuse("usage: check [GPU] [strict]");
  const std::string_view gpu = words.size() > (is_strict ? 1U : 0U) ? words[0] : "";
  supervisor_.Review();
  const bool known_later =
      !supervisor_.ready() && supervisor_.node().devices().Find(gpu) == nullptr;
  if (!gpu.empty() && known_later) return "ok " + CheckLine({.why = "starting"});
  if (!gpu.empty()) GpuNamed(gpu);
  return supervisor_.node().ShowTo(caller.audience, [&](const Node& node) {
    const Devices& devices = node.devices();
    return "ok " + CheckLine(JudgeWithWeak(devices, supervisor_.ready(),
                                           gpu.empty() ? nullptr : devices.Find(gpu), is_strict));
  });
}

ControlReply HealthService::Drain(const Caller& caller, Words words) {
  const std::string reason = Join({words.begin() + 1, words.end()}, " ");
  const Gpu& drained = GpuNamed(words[0]);
  const int number = drained.number;
  if (drained.identity.uuid.empty())
    Refuse("GPU {} has never told its UUID, and gets no work as it is", number);
  if (reason.size() > kMaxReasonBytes) Refuse("the reason is over {} bytes", kMaxReasonBytes);
  supervisor_.node().ChangeDevices([&](Devices& devices) {
    devices.Drain(number, Printable(reason, 4 * kMaxReasonBytes), loop_.moment());
  });
  Outcome outcome{{fmt::format("GPU {}: drained until `gputally clear-fault {}`", number, number)}};
  if (!store_.enabled())
    outcome.sentences.emplace_back("A restart will forget it, since state.directory is empty.");
  const std::string& unreadable = supervisor_.node().devices().record_unreadable();
  if (!unreadable.empty()) {
    outcome.complete = false;
    outcome.sentences.push_back("It is not in the node's record, which cannot be read: " +
                                Printable(unreadable, 500));
  }
  return ReplyAfterSaving(caller, std::move(outcome), /*explain=*/true);
}

ControlReply HealthService::ClearFault(const Caller& caller, Words words) {
  const bool explain = words.size() > 1;
  if (explain && words[1] != "explain") Refuse("usage: clear-fault GPU [explain]");
  const Devices& devices = supervisor_.node().devices();
  const bool all = words[0] == "all";
  // The stored faults would come back a moment later.
  if (devices.awaits_record()) Refuse("the daemon has not read its record yet; try again");
  const int number = all ? 0 : GpuNamed(words[0]).number;
  const std::string loss = Printable(devices.record_loss(), 500);
  const std::string who = fmt::format("uid {}", caller.uid);
  const WallTime now = loop_.moment().wall;
  std::vector<Devices::Clearance> clearances;
  supervisor_.node().ChangeDevices([&](Devices& changed) {
    clearances =
        all ? changed.ClearAllFaults(who, now) : std::vector{changed.ClearFault(number, who, now)};
  });

  Outcome outcome;
  std::vector<std::string>& sentences = outcome.sentences;
  for (const Devices::Clearance& clearance : clearances) Describe(clearance, outcome);
  if (!devices.record_unreadable().empty()) {
    outcome.complete = false;
    sentences.push_back(
        "The stored faults and drains are not cleared, since they cannot be read: " +
        Printable(devices.record_unreadable(), 500));
  }
  if (sentences.empty())
    sentences.push_back(all ? "no GPU has a fault"
                            : fmt::format("GPU {}: it has no fault", number));
  if (!loss.empty()) {
    sentences.push_back(fmt::format("Faults or drains may have been lost ({}). {}", loss,
                                    all ? "That no longer holds up the verdict."
                                        : "Only `gputally clear-fault all` ends that doubt."));
  }
  return ReplyAfterSaving(caller, std::move(outcome), explain);
}

ControlReply HealthService::AcceptWeak(const Caller& caller, Words words) {
  const Devices& devices = supervisor_.node().devices();
  if (devices.awaits_record()) Refuse("the daemon has not read its record yet; try again");
  Outcome outcome;
  for (const Gpu* gpu : words[0] == "all" ? devices.AllGpus() : std::vector{&GpuNamed(words[0])}) {
    supervisor_.node().ChangeDevices([&](Devices& changed) {
      for (const Weakness& weakness : changed.AcceptWeaknesses(
               gpu->number, fmt::format("uid {}", caller.uid), loop_.moment().wall)) {
        outcome.sentences.push_back(
            fmt::format("GPU {}: accepted {} ({})", gpu->number, weakness.reason, weakness.detail));
      }
    });
  }
  if (outcome.sentences.empty()) outcome.sentences = {"nothing is weak"};
  return ReplyAfterSaving(caller, std::move(outcome), /*explain=*/true);
}

ControlReply HealthService::TakeTestResult(const Caller& caller, Words words) {
  const int number = GpuNamed(words[0]).number;
  TestResult result;
  try {
    result = ParseJson<TestResult>(Join({words.begin() + 1, words.end()}, " "));
  } catch (const std::exception& error) {
    Refuse("that is no test's result: {}", Printable(error.what()));
  }
  if (result.outcome == TestResult::Outcome::kUntested) Refuse("that test has shown nothing");
  result.findings.resize(std::min(result.findings.size(), kMaxFindings));
  for (std::string& finding : result.findings) finding = Printable(finding, kMaxReasonBytes);
  const Moment now = loop_.moment();
  result.time = now.wall;
  supervisor_.node().ChangeDevices(
      [&](Devices& devices) { devices.NoteTest(number, result, now); });
  return ReplyAfterSaving(caller, {}, /*explain=*/false);
}

void HealthService::Describe(const Devices::Clearance& clearance, Outcome& outcome) const {
  const auto say = [&](const std::string& what) {
    outcome.sentences.push_back(fmt::format("GPU {}: {}", clearance.gpu, what));
  };
  if (clearance.forgotten) return say("it was missing, and is now forgotten");
  for (const Fault& fault : clearance.ended) say("cleared " + TitleOf(fault));
  for (const Fault& fault : clearance.remaining) {
    outcome.complete = false;
    say(fmt::format("{} is still active. {} {}", TitleOf(fault), Explain(fault),
                    RemedyFor(GpuNamed(std::to_string(clearance.gpu)), fault)));
  }
}

ControlReply HealthService::ReplyAfterSaving(const Caller& caller, Outcome outcome, bool explain) {
  supervisor_.Review();
  on_change_();
  store_.AfterSavingEventsPatiently(
      [this, caller, outcome = std::move(outcome), explain](const std::string& failure) {
        std::string text = Join(outcome.sentences, "\t");
        if (!failure.empty())
          text += "\tThis is in force, but a restart would forget it: " + Printable(failure, 500);
        if (!outcome.complete || !failure.empty())
          return server_.Reply(caller.connection, fmt::format("error {}{}", kIncomplete, text));
        server_.Reply(caller.connection, explain ? "ok " + text : "ok");
      });
  return std::nullopt;
}

const Gpu& HealthService::GpuNamed(std::string_view name) const {
  const Gpu* gpu = supervisor_.node().devices().Find(name);
  if (gpu == nullptr) Refuse("unknown GPU {}", QuotedWord(name));
  return *gpu;
}

}  // namespace gputally
