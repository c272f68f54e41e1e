#include "sources/owners/user_names.h"

#include <pwd.h>

#include <cerrno>
#include <stdexcept>

#include "model/accounting/owner.h"
#include "sources/owners/label.h"

namespace gputally {
namespace {

constexpr int kMaxThreads = 8;
constexpr size_t kMaxUsers = 16384;
constexpr size_t kMaxRecordBytes = 1U << 20U;
constexpr Duration kNameLifetime = std::chrono::minutes(10);

// Empty for an account with one of our own names, which then goes by its number.
std::string LabelOf(uid_t uid, const std::string& name) {
  if (name == Owner::Unknown().user || name == Owner::Other().user) return {};
  if (name.size() > kMaxLabelBytes) {
    log::Warning("the name of uid {} is cut to the limit of {} bytes", uid, kMaxLabelBytes);
  }
  return LabelText(name);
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

UserNames::UserNames(UserLookUp look_up, OwnerTiming timing)
    : cache_({.subject = "uid",
              .max_keys = kMaxUsers,
              .max_threads = kMaxThreads,
              .patience = timing.patience,
              .wait_every_time = false,
              .refresh = kNameLifetime,
              .retry = timing.retry,
              .max_retry = timing.refresh},
             [look_up = std::move(look_up)](uid_t uid, std::string& label, const auto&) {
               const std::optional<std::string> name = look_up(uid);
               // Otherwise the old name stays, and so outlasts an outage of the directory service.
               if (name) label = LabelOf(uid, *name);
               return name.has_value();
             }) {}

std::vector<UserName> UserNames::Find(std::span<const uid_t> uids, Time deadline) {
  std::vector<UserName> names;
  names.reserve(uids.size());
  for (auto& answer : cache_.Get(uids, deadline)) {
    if (answer.value.empty()) answer.value = std::to_string(uids[names.size()]);
    names.push_back({std::move(answer.value), answer.pending && !answer.answered});
  }
  return names;
}

}  // namespace gputally
