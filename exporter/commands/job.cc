// gputally job.

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <cmath>
#include <cstdlib>
#include <thread>

#include "base/dates.h"
#include "base/text.h"
#include "base/units.h"
#include "commands/commands.h"
#include "commands/output.h"
#include "commands/receipt_text.h"
#include "commands/usage_source.h"
#include "control/usage_json.h"
#include "control/usage_service.h"
#include "sources/owners/resolver.h"

namespace gputally {
namespace {

using Json = nlohmann::ordered_json;

constexpr Duration kLongestWait = std::chrono::seconds(15);
constexpr Duration kAskEvery = std::chrono::milliseconds(200);

// The Slurm job or the pod that the caller is in, or else the caller's user.
ReceiptQuery OwnJob(const Settings::Path& path) {
  if (const char* job = std::getenv("SLURM_JOB_ID"); job != nullptr && *job != '\0')
    return {.id = job};
  const int pid = getpid();
  OwnerResolver resolver({path.procfs, path.pod_logs, path.container_logs});
  const Owner owner = resolver.Resolve({&pid, 1}).front().owner;
  if (!owner.slurm_job.empty()) return {.id = owner.slurm_job};
  if (!owner.k8s_namespace.empty()) return {.id = owner.k8s_namespace + '/' + owner.pod};
  return {.user = LookUpUser(getuid()).value_or(std::to_string(getuid()))};
}

Json Fetch(const Settings& settings, const ReceiptQuery& query) {
  return AskOrRead(settings, RequestFor(query), [&](sqlite::Connection& database) {
    return Json::parse(ReceiptReply(SelectReceipt(database, query), /*is_current=*/true, 0));
  });
}

// What the caller has just done is in the record once every GPU has reported again.
Json FetchUntilNow(const Settings& settings, const ReceiptQuery& query) {
  const Time start = Clock::now();
  while (true) {
    const Duration waited = std::chrono::floor<Duration>(Clock::now() - start);
    Json answer = Fetch(settings, query);
    const double missing = answer.at("lag_seconds").get<double>() - Seconds(waited);
    if (missing <= 0) return answer;
    if (waited > kLongestWait) {
      Say(fmt::format("up to {} of the latest use is not counted yet",
                      FormatAge(std::ceil(missing))));
      return answer;
    }
    std::this_thread::sleep_for(kAskEvery);
  }
}

}  // namespace

void PrintReceipt(const Settings& settings, const std::string& id, bool json) {
  const ReceiptQuery own = OwnJob(settings.path);
  const ReceiptQuery query = id.empty() ? own : ReceiptQuery{.id = std::string(Trim(id))};
  const Json answer = query.id == own.id ? FetchUntilNow(settings, query) : Fetch(settings, query);
  if (answer.at("current") == false)
    Say("the latest usage is missing: the disk has not taken it yet");
  Json receipt = answer.at("receipt");
  if (receipt.is_null()) {
    throw std::runtime_error(
        query.id.empty()
            ? fmt::format("this node has no record that {} used a GPU", query.user)
            : fmt::format("this node has no record that job '{}' had a GPU; an ID is a Slurm job "
                          "(501), an array task (501_7) or namespace/pod",
                          Printable(query.id, 80)));
  }
  if (!json) return Print(ReceiptText(receipt));
  for (const char* key : {"start", "end"}) {
    receipt[key] =
        FormatRfc3339(FromUnixSeconds(receipt.at(fmt::format("{}_timestamp_seconds", key))));
  }
  receipt["findings"] = FindingsIn(receipt);
  Print(receipt.dump(2, ' ', true, Json::error_handler_t::replace) + '\n');
}

}  // namespace gputally
