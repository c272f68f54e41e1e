#include "sampler/owners/resolver.h"

#include <pwd.h>
#include <unistd.h>

#include <cerrno>
#include <stdexcept>

#include "base/log.h"
#include "sampler/owners/label.h"

namespace gputally {
namespace {

constexpr int kMaxUserLookUps = 8;
constexpr size_t kMaxUsers = 16384;
constexpr size_t kMaxRecordBytes = 1U << 20U;
// Where the ranges that users get for their containers usually begin.
constexpr uid_t kFirstSubordinateUid = 100000;
constexpr Duration kNameLifetime = std::chrono::minutes(10);

// Empty for an account with one of our own names, which then goes by its number.
std::string LabelOf(uid_t uid, const std::string& name) {
  if (name == Owner::Unknown().user || name == Owner::Other().user) return {};
  if (name.size() > kMaxLabelBytes) {
    log::Warning("the name of uid {} is cut to the limit of {} bytes", uid, kMaxLabelBytes);
  }
  return LabelText(name);
}

// A rootless container's processes run under uids that are lent to the user who started it. One
// that is in no known container is told by its high uid, which has no name.
bool MayBeSubordinate(const ProcessFacts& facts) {
  const CgroupPlace& place = facts.placement;
  return facts.session_uid && facts.session_uid != facts.uid &&
         (!place.container_id.empty() || !place.system_container.empty() ||
          facts.uid >= kFirstSubordinateUid);
}

}  // namespace

std::optional<std::string> LookUpUser(uid_t uid) {
  for (size_t size = 4096; size <= kMaxRecordBytes; size *= 4) {
    std::vector<char> buffer(size);
    passwd entry{};
    passwd* found = nullptr;
    const int error = getpwuid_r(uid, &entry, buffer.data(), buffer.size(), &found);
    if (found != nullptr && found->pw_name != nullptr) return found->pw_name;
    if (error != ERANGE && error != EINTR) return std::nullopt;
  }
  throw std::runtime_error(
      fmt::format("its record is over the limit of {} bytes", kMaxRecordBytes));
}

LookUpCache<uid_t, std::string> UserNames(const OwnerTiming& timing, UserLookUp look_up) {
  return {{.subject = "uid",
           .max_keys = kMaxUsers,
           .max_threads = kMaxUserLookUps,
           .wait_limit = timing.wait_limit,
           .wait_every_time = false,
           .refresh = kNameLifetime,
           .retry = timing.retry,
           .max_retry = timing.refresh},
          [look_up = std::move(look_up)](uid_t uid, std::string& label, const auto&) {
            const std::optional<std::string> name = look_up(uid);
            // Otherwise the old name stays, and so outlasts an outage of the directory service.
            if (name) label = LabelOf(uid, *name);
            return name.has_value();
          }};
}

OwnerResolver::OwnerResolver(OwnerPaths paths, OwnerTiming timing, UserLookUp look_up)
    : wait_limit_(timing.wait_limit),
      processes_(std::move(paths.procfs), timing),
      users_(UserNames(timing, std::move(look_up))),
      pods_(std::move(paths.pod_logs), std::move(paths.container_logs), timing) {}

std::vector<ProcessIdentity> OwnerResolver::Resolve(std::span<const int> pids,
                                                    std::vector<std::string>* programs) {
  if (programs != nullptr) programs->clear();
  if (pids.empty()) return {};
  std::vector<ProcessFacts> processes = processes_.Read(pids);
  if (programs != nullptr) {
    for (const ProcessFacts& facts : processes) programs->push_back(facts.program);
  }
  return Name(std::move(processes), Clock::now() + wait_limit_);
}

ProcessIdentity OwnerResolver::Recall(int pid) {
  return Name({processes_.Recall(pid)}, Time()).front();
}

std::vector<ProcessIdentity> OwnerResolver::Name(std::vector<ProcessFacts> processes,
                                                 Time deadline) {
  std::vector<uid_t> uids;
  std::vector<const CgroupPlace*> in_pods;
  for (const ProcessFacts& facts : processes) {
    if (!facts.uid) continue;
    uids.push_back(*facts.uid);
    if (MayBeSubordinate(facts)) uids.push_back(*facts.session_uid);
    if (!facts.placement.pod_uid.empty()) in_pods.push_back(&facts.placement);
  }
  // Starts the users' look-ups before waiting for the pods', so that neither holds up the other.
  if (!in_pods.empty()) users_.Get(uids, Time());
  std::vector<PodName> pods = pods_.Find(in_pods, deadline);
  auto users = users_.Get(uids, deadline);

  auto next_pod = pods.begin();
  auto next_user = users.begin();
  std::vector<ProcessIdentity> identities;
  identities.reserve(processes.size());
  for (ProcessFacts& facts : processes) {
    ProcessIdentity& identity = identities.emplace_back();
    identity.lineage = std::move(facts.lineage);
    identity.provisional = facts.awaited;
    if (!facts.uid) continue;
    CgroupPlace& place = facts.placement;
    auto user = std::move(*next_user++);
    uid_t uid = *facts.uid;
    if (MayBeSubordinate(facts)) {
      auto session_user = std::move(*next_user++);
      if (!place.container_id.empty() || !place.system_container.empty() ||
          (user.answered && user.value.empty())) {
        user = std::move(session_user);
        uid = *facts.session_uid;
      }
    }
    if (user.value.empty()) user.value = std::to_string(uid);
    if (!place.system_container.empty()) place.container_id = std::move(place.system_container);
    const bool is_contained = !place.pod_uid.empty() || !place.container_id.empty();
    PodName pod =
        place.pod_uid.empty() ? PodName{.container = place.container_id} : std::move(*next_pod++);
    identity.provisional = (user.pending && !user.answered) || pod.awaited;
    identity.owner = {.user = std::move(user.value),
                      .slurm_job = std::move(place.slurm_job),
                      .k8s_namespace = std::move(pod.k8s_namespace),
                      .pod = std::move(pod.pod),
                      .container = std::move(pod.container),
                      .unit = std::move(place.unit)};
    // A process picks its own name, so only an operator's is believed. In a container, anybody may
    // be root.
    if (facts.program == Owner::Test().unit && (*facts.uid == 0 || *facts.uid == geteuid()) &&
        !is_contained && identity.owner.slurm_job.empty()) {
      identity.owner = Owner::Test();
      identity.provisional = false;
    }
  }
  return identities;
}

}  // namespace gputally
