#include "sources/owners/user_names.h"

#include <pwd.h>

#include <algorithm>
#include <cerrno>
#include <condition_variable>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "model/accounting/owner.h"
#include "sources/owners/label.h"

namespace gputally {
namespace {

constexpr int kMaxThreads = 8;
constexpr size_t kMaxWaiting = 1024;
constexpr size_t kMaxUsers = 4096;
constexpr Duration kNameLifetime = std::chrono::minutes(10);

struct Account {
  std::string name;
  bool answered = false;
  bool pending = false;
  Time asked;
  Time due;
  Time used;
  Duration back_off{0};
};

// An account with one of our own names goes by its number.
bool IsUsable(const std::string& name) {
  return !name.empty() && name != Owner::Unknown().user && name != Owner::Other().user;
}

}  // namespace

std::optional<std::string> LookUpUser(uid_t uid) {
  for (size_t size = 4096; size <= 1U << 20U; size *= 4) {
    std::vector<char> buffer(size);
    passwd entry{};
    passwd* found = nullptr;
    const int error = getpwuid_r(uid, &entry, buffer.data(), buffer.size(), &found);
    if (found != nullptr && found->pw_name != nullptr) return found->pw_name;
    if (error != ERANGE && error != EINTR) break;
  }
  return std::nullopt;
}

struct UserNames::State {
  UserLookUp look_up;
  std::mutex mutex;
  std::condition_variable answered;
  std::unordered_map<uid_t, std::shared_ptr<Account>> accounts;

  std::shared_ptr<Account> Get(uid_t uid) {
    if (const auto known = accounts.find(uid); known != accounts.end()) return known->second;
    if (accounts.size() >= kMaxUsers) {
      // Pending accounts stay, or a look-up that hangs would be started again.
      accounts.erase(std::ranges::min_element(accounts, {}, [](const auto& item) {
        return std::pair(item.second->pending, item.second->used);
      }));
    }
    return accounts[uid] = std::make_shared<Account>();
  }

  void Fill(uid_t uid, Account& account, const OwnerTiming& timing) {
    const std::optional<std::string> name = look_up(uid);
    const std::scoped_lock lock(mutex);
    // A name outlasts an outage of the directory service.
    if (name) account.name = IsUsable(*name) ? LabelText(*name) : "";
    account.back_off = std::min(std::max(account.back_off * 2, timing.retry), timing.refresh);
    account.due = Clock::now() + (name ? kNameLifetime : account.back_off);
    account.answered = true;
    account.pending = false;
    answered.notify_all();
  }
};

UserNames::UserNames(UserLookUp look_up, OwnerTiming timing)
    : timing_(timing), state_(std::make_shared<State>()), workers_(kMaxThreads, kMaxWaiting) {
  state_->look_up = std::move(look_up);
}

std::string UserNames::Find(uid_t uid, Time deadline) {
  const Time now = Clock::now();
  std::unique_lock lock(state_->mutex);
  const std::shared_ptr<Account> account = state_->Get(uid);
  account->used = now;
  if (!account->pending && now >= account->due) {
    account->asked = now;
    account->pending = workers_.Run(
        [state = state_, uid, account, timing = timing_] { state->Fill(uid, *account, timing); });
  }
  deadline = std::min<Time>(deadline, account->asked + timing_.patience);
  if (account->pending && now < deadline) {
    state_->answered.wait_until(lock, deadline, [&] { return account->answered; });
  }
  return account->name.empty() ? std::to_string(uid) : account->name;
}

}  // namespace gputally
