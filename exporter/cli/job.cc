// gputally job and gputally jobs.

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <cmath>
#include <cstdlib>
#include <thread>

#include "base/text.h"
#include "base/units.h"
#include "base/usage_error.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "loop/now.h"
#include "record/cluster_receipt.h"
#include "record/job_name.h"
#include "sampler/owners/resolver.h"

namespace gputally {
namespace {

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
  return {.user = UserNamed("me")};
}

// What the caller has just done is in the record once every GPU has reported again.
ReceiptAnswer FindUntilNow(const RecordLocation& location, const ReceiptQuery& query) {
  const Time start = Clock::now();
  while (true) {
    const Duration waited = std::chrono::floor<Duration>(Clock::now() - start);
    ReceiptAnswer answer = FindInRecord(location, query);
    const double missing = answer.lag_seconds - Seconds(waited);
    if (missing <= 0) return answer;
    if (waited > kLongestWait) {
      Say(fmt::format("up to {} of the latest use is not counted yet",
                      FormatAge(std::ceil(missing))));
      return answer;
    }
    std::this_thread::sleep_for(kAskEvery);
  }
}

std::string NoSuchJob(const char* where, const ReceiptQuery& query) {
  if (query.id.empty()) return fmt::format("{} no record that {} used a GPU", where, query.user);
  return fmt::format(
      "{} no record that job '{}' had a GPU; an ID is a Slurm job (501), an array task (501_7) or "
      "namespace/pod",
      where, Printable(query.id, 80));
}

JobList FindJobs(const Scope& scope, const JobListQuery& query) {
  return scope.cluster ? JobList{MergeJobs(scope.cluster->Find(query))}
                       : FindInRecord(scope.node, query);
}

// Returns false if there is no such array.
bool PrintTasks(const Scope& scope, const std::string& array, bool json) {
  if (array.empty()) return false;
  const JobList list = FindJobs(scope, {.array = array});
  if (list.jobs.empty()) return false;
  Print(json ? JsonText(EncodeJson(list.jobs), 2) + '\n' : JobTable(list.jobs));
  Say(fmt::format("{} is an array{}; `gputally job {}` gives one task's receipt", array,
                  list.has_more ? ", of which only the newest tasks are listed" : "",
                  Printable(list.jobs.back().owner.array_task)));
  return true;
}

// An array's number is also that of one of its tasks.
void MentionOtherTasks(const Owner& owner, const std::string& array) {
  if (!array.empty() && owner.array_task.starts_with(array + '_'))
    Say(fmt::format("this is one task of an array; `gputally job {}_*` lists them all", array));
}

int PrintClusterReceipt(const Scope& scope, const ReceiptQuery& query, const std::string& array,
                        bool json) {
  FromNodes<Receipt> parts = scope.cluster->Find(query);
  if (query.id.empty() && !parts.empty()) {
    // Each node gave the user's latest job there. The latest of all may not be that on all its
    // nodes.
    const FromNode<Receipt> latest = std::ranges::max(
        parts, {}, [](const FromNode<Receipt>& part) { return part.value.job.end; });
    parts = {latest};
    if (const std::string& id = latest.value.job.owner.slurm_job; !id.empty()) {
      scope.cluster->lacks() = {};
      parts = scope.cluster->Find(ReceiptQuery{.id = id});
    }
  }
  parts = PartsOfLatestJob(std::move(parts));
  if (parts.empty()) {
    // If a node did not answer, the job may be there, and it would be waited for again.
    if (scope.cluster->lacks().empty() && PrintTasks(scope, array, json)) return scope.Conclude();
    Say(NoSuchJob("the nodes that answered have", query));
    return std::max(1, scope.Conclude());
  }
  Print(json ? ClusterReceiptJson(parts) : ClusterReceiptText(parts));
  MentionOtherTasks(parts.front().value.job.owner, array);
  return scope.Conclude();
}

}  // namespace

int PrintReceipt(const Scope& scope, const std::string& id, bool json) {
  const RecordLocation& location = scope.node;
  const ReceiptQuery own = OwnJob(location.settings.path);
  const JobName name = ParseJobName(id);
  if (name.id.empty() && !name.array.empty()) {
    if (PrintTasks(scope, name.array, json)) return scope.Conclude();
    Say(NoSuchJob("there is", {.id = id}));
    return std::max(1, scope.Conclude());
  }
  const ReceiptQuery query = id.empty() ? own : ReceiptQuery{.id = name.id};
  if (scope.cluster) return PrintClusterReceipt(scope, query, name.array, json);
  const ReceiptAnswer answer =
      query.id == own.id ? FindUntilNow(location, query) : FindInRecord(location, query);
  if (!answer.current) Say("the latest usage is missing: the disk has not taken it yet");
  if (!answer.receipt && PrintTasks(scope, name.array, json)) return 0;
  if (!answer.receipt && answer.only_own && !query.id.empty()) {
    throw std::runtime_error(fmt::format(
        "this node has no record of a job '{}' of yours; owners.visibility hides those of others",
        Printable(query.id, 80)));
  }
  if (!answer.receipt) throw std::runtime_error(NoSuchJob("this node has", query));
  Print(json ? ReceiptJson(*answer.receipt) : ReceiptText(*answer.receipt));
  MentionOtherTasks(answer.receipt->job.owner, name.array);
  return 0;
}

int PrintJobs(const Scope& scope, const JobsOptions& options) {
  const Interval period = IntervalOf(options.period, scope.node.settings, std::chrono::days(7));
  const JobListQuery query{period.from, period.to, UserNamed(std::string(Trim(options.user)))};
  JobList list = FindJobs(scope, query);
  std::erase_if(list.jobs, [&](const JobSummary& job) {
    return !options.account.empty() && job.owner.account != Trim(options.account);
  });
  Print(options.json ? JsonText(EncodeJson(list.jobs), 2) + '\n' : JobTable(list.jobs));
  if (!list.current) Say("the latest usage is missing: the disk has not taken it yet");
  if (list.only_own) Say("only your own jobs are listed, since owners.visibility is own");
  if (!list.has_more) return scope.Conclude();
  Say(fmt::format(
      "only the newest {} jobs are listed; ask for fewer with --user, --since or --until",
      query.limit));
  return kIncompleteStatus;
}

}  // namespace gputally
