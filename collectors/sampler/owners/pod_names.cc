#include "sampler/owners/pod_names.h"

#include <algorithm>
#include <cerrno>
#include <memory>
#include <unordered_map>

#include "base/file.h"
#include "base/log.h"
#include "base/log_throttle.h"
#include "sampler/owners/label.h"

namespace gputally {
namespace {

constexpr size_t kMaxContainers = 16384;
constexpr Duration kRetain = std::chrono::hours(1);

using NamesById = std::unordered_map<std::string, PodName>;

// NAMESPACE_POD_UID
void AddPod(std::string_view file, NamesById& names) {
  const std::vector<std::string_view> parts = Split(file, "_");
  if (parts.size() != 3) return;
  names[std::string(parts[2])] = {LabelText(parts[0]), LabelText(parts[1])};
}

// POD_NAMESPACE_CONTAINER-ID.log, where the kubelet cuts the id short to fit a long name.
void AddContainer(std::string_view file, NamesById& names) {
  const size_t dash = file.rfind('-');
  if (dash == std::string_view::npos || !file.ends_with(".log")) return;
  const std::string_view id = file.substr(dash + 1, kShortIdDigits);
  const std::vector<std::string_view> parts = Split(file.substr(0, dash), "_");
  if (parts.size() != 3 || !IsHex(id)) return;
  names[std::string(id)] = {LabelText(parts[1]), LabelText(parts[0]), LabelText(parts[2])};
}

// One of the two log folders, as it was last listed.
class Folder {
 public:
  using Add = void (*)(std::string_view file, NamesById& names);

  Folder(std::string path, Add add) : path_(std::move(path)), add_(add) {}

  void List(Time now) {
    names_.clear();
    const auto files = ListDirectory(path_);
    readable_ = files.has_value();
    if (!files) {
      const std::string cause = ErrorText(errno);
      if (!std::exchange(warned_, true)) {
        log::Warning("cannot list {}: {}; pods or containers may go by their ids", path_, cause);
      }
      return;
    }
    for (const std::string& file : *files) {
      if (names_.size() == PodNames::kMaxLogNames) {
        full_.Warning(now, "{} has more than the limit of {} names; the rest go by their ids",
                      path_, PodNames::kMaxLogNames);
        return;
      }
      add_(file, names_);
    }
  }

  const PodName* Find(const std::string& id) const {
    const auto found = names_.find(id);
    return found == names_.end() ? nullptr : &found->second;
  }

  bool readable() const { return readable_; }

 private:
  std::string path_;
  Add add_;
  NamesById names_;
  bool readable_ = false;
  bool warned_ = false;
  LogThrottle full_{1, std::chrono::minutes(10)};
};

}  // namespace

// The look-up of one container. It blocks, and is for one thread.
class PodNames::Reader {
 public:
  Reader(std::string pod_logs, std::string container_logs, OwnerTiming timing)
      : timing_(timing),
        pods_(std::move(pod_logs), AddPod),
        containers_(std::move(container_logs), AddContainer) {}

  // Returns whether all is named.
  bool Name(const std::string& pod_uid, const std::string& container_id, Record& record) {
    const Time now = Clock::now();
    if (!record.first_sought) record.first_sought = now;
    const Clock::duration missing_for = now - *record.first_sought;
    if (Fill(pod_uid, container_id, record.name)) return true;
    // One listing serves many containers: the longer one has been missing, the older it may be.
    const Clock::duration max_age = std::max<Clock::duration>(
        timing_.retry / 20, std::min<Clock::duration>(missing_for / 2, timing_.refresh / 2));
    if (!listed_ || now - *listed_ >= max_age) {
      pods_.List(now);
      containers_.List(now);
      listed_ = Clock::now();
      if (Fill(pod_uid, container_id, record.name)) return true;
    }
    // The kubelet links a container's log only after it has started the container.
    record.name.awaited = missing_for < timing_.startup &&
                          (containers_.readable() || (record.name.pod.empty() && pods_.readable()));
    return false;
  }

 private:
  bool Fill(const std::string& pod_uid, const std::string& container_id, PodName& name) const {
    // Often only the containers' folder is open to all users, so either one names the pod.
    if (const PodName* container = containers_.Find(container_id)) name = *container;
    if (const PodName* pod = pods_.Find(pod_uid)) {
      name = {pod->k8s_namespace, pod->pod, name.container};
    }
    return !name.pod.empty() && (!name.container.empty() || container_id.empty());
  }

  const OwnerTiming timing_;
  Folder pods_;
  Folder containers_;
  std::optional<Time> listed_;
};

PodNames::PodNames(std::string pod_logs, std::string container_logs, OwnerTiming timing)
    : cache_({.subject = "pod and container",
              .max_keys = kMaxContainers,
              .max_threads = 1,
              .wait_limit = timing.wait_limit,
              .refresh = LookUpPolicy::kForEver,
              .retry = timing.retry,
              .max_retry = timing.refresh,
              .retain = kRetain},
             [reader =
                  std::make_shared<Reader>(std::move(pod_logs), std::move(container_logs), timing)](
                 const std::string& key, Record& record, const auto&) {
               const size_t slash = key.find('/');
               return reader->Name(key.substr(0, slash), key.substr(slash + 1), record);
             }) {}

std::vector<PodName> PodNames::Find(std::span<const CgroupPlace* const> places, Time deadline) {
  std::vector<std::string> keys;
  keys.reserve(places.size());
  for (const CgroupPlace* place : places)
    keys.push_back(place->pod_uid + '/' + place->container_id);

  std::vector<PodName> names;
  names.reserve(places.size());
  for (auto& answer : cache_.Get(keys, deadline)) {
    const CgroupPlace& place = *places[names.size()];
    PodName& name = names.emplace_back(std::move(answer.value.name));
    name.awaited |= answer.pending && !answer.answered;
    if (name.pod.empty()) name.pod = place.pod_uid;
    if (name.container.empty()) name.container = place.container_id;
  }
  return names;
}

}  // namespace gputally
