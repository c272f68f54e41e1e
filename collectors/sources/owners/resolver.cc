#include "sources/owners/resolver.h"

namespace gputally {

OwnerResolver::OwnerResolver(OwnerPaths paths, OwnerTiming timing, UserLookUp look_up)
    : patience_(timing.patience),
      processes_(std::move(paths.procfs), timing),
      users_(std::move(look_up), timing),
      pods_(std::move(paths.pod_logs), std::move(paths.container_logs), timing) {}

std::vector<ProcessIdentity> OwnerResolver::Resolve(std::span<const int> pids,
                                                    std::vector<std::string>* programs) {
  if (programs != nullptr) programs->clear();
  if (pids.empty()) return {};
  std::vector<ProcessFacts> processes = processes_.Read(pids);
  if (programs != nullptr) {
    for (ProcessFacts& facts : processes) programs->push_back(std::move(facts.program));
  }
  return Name(std::move(processes), Clock::now() + patience_);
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
    if (!facts.placement.pod_uid.empty()) in_pods.push_back(&facts.placement);
  }
  // Starts the users' look-ups before waiting for the pods', so that neither holds up the other.
  if (!in_pods.empty()) users_.Find(uids, Time());
  std::vector<PodName> pods = pods_.Find(in_pods, deadline);
  std::vector<UserName> users = users_.Find(uids, deadline);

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
    UserName& user = *next_user++;
    if (!place.system_container.empty()) place.container_id = std::move(place.system_container);
    PodName pod =
        place.pod_uid.empty() ? PodName{.container = place.container_id} : std::move(*next_pod++);
    identity.provisional = user.awaited || pod.awaited;
    identity.owner = {.user = std::move(user.text),
                      .slurm_job = std::move(place.slurm_job),
                      .k8s_namespace = std::move(pod.k8s_namespace),
                      .pod = std::move(pod.pod),
                      .container = std::move(pod.container),
                      .unit = std::move(place.unit)};
  }
  return identities;
}

}  // namespace gputally
