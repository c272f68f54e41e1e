#include "model/accounting/ledger.h"

#include <algorithm>

#include "model/inventory/work.h"

namespace gputally {
namespace {

// "unknown" and "other" take what no named owner does, so that the owners of a GPU sum to its own
// counters. Neither the cap nor the choice of labels applies to them.
bool IsRemainder(const Owner& owner) {
  return owner == Owner::Unknown() || owner == Owner::Other();
}

void Add(std::optional<double>& sum, std::optional<double> value) {
  if (value) sum = sum.value_or(0) + *value;
}

void AddCounters(Charge& sum, const Charge& charge) {
  sum.busy += charge.busy;
  sum.held += charge.held;
  sum.joules += charge.joules;
}

void ForgetPresence(Charge& charge) {
  charge.processes.reset();
  charge.memory.reset();
  charge.allocated.reset();
}

}  // namespace

Ledger::Account& Ledger::AccountFor(Accounts& accounts, const Tenant& billed, Time now) {
  Tenant tenant{billed.instance, billed.owner};
  if (!IsRemainder(tenant.owner) && !accounts.contains(tenant)) {
    if (named_accounts_ < options_.max_series) {
      ++named_accounts_;
    } else {
      tenant.owner = Owner::Other();
    }
  }
  const auto [entry, is_new] = accounts.try_emplace(tenant);
  Account& account = entry->second;
  if (is_new) account.shown_from = now + options_.settle;
  // Only a job's or a pod's labels show that an earlier run's account was this job's alone.
  const bool is_own =
      account.job ? account.job == billed.job : is_new || tenant.owner.has_job_or_pod();
  account.job = is_own && !IsRemainder(tenant.owner) ? billed.job : kNoJob;
  account.last_charged = now;
  return account;
}

void Ledger::SetLabels(JobId job, const Owner& owner, Time now) {
  for (auto& [uuid, accounts] : accounts_) {
    std::vector<Tenant> earlier;
    for (const auto& [tenant, account] : accounts) {
      if (account.job == job && tenant.owner != owner) earlier.push_back(tenant);
    }
    for (const Tenant& tenant : earlier) {
      const Account old = accounts.at(tenant);
      const auto [entry, is_new] = accounts.try_emplace({tenant.instance, owner}, old);
      if (is_new) {
        entry->second.opening = old.Shown(now);
        entry->second.shown_from = now + options_.settle;
      } else if (now < old.shown_from && old.opening.held == 0) {
        AddCounters(entry->second.total, old.total);
        --named_accounts_;
      } else {
        continue;  // Both have been scraped, so a merger would count the old one twice.
      }
      accounts.erase(tenant);
    }
  }
  const auto waiting = unnamed_.extract(job);
  if (!waiting) return;
  for (const auto& [device, held_back] : waiting.mapped()) {
    Account& account = AccountFor(accounts_[device.first], {device.second, owner, job}, now);
    AddCounters(account.total, held_back.total);
    account.has_busy |= held_back.has_busy;
    account.has_energy |= held_back.has_energy;
  }
}

void Ledger::Post(const Bill& bill, bool has_busy, bool has_energy, Time now) {
  Accounts& accounts = accounts_[bill.gpu];
  const double seconds = Seconds(bill.end - bill.start);
  for (auto& [tenant, account] : accounts) {
    ForgetPresence(account.total);
    if (seconds > 0) account.busy_ratio.reset();
  }
  // The driver's samples do not start and end where the bill does.
  const auto board = bill.devices.find(kWholeGpu);
  const bool sampled = board != bill.devices.end() && board->second.observed > 0;
  const double observed = sampled ? board->second.observed : seconds;
  for (const auto& [tenant, charge] : bill.charges) {
    Account& account = charge.unnamed ? unnamed_[tenant.job][{bill.gpu, tenant.instance}]
                                      : AccountFor(accounts, tenant, now);
    account.has_busy |= has_busy && tenant.instance == kWholeGpu;
    account.has_energy |= has_energy && tenant.instance == kWholeGpu;
    AddCounters(account.total, charge);
    if (account.has_busy && seconds > 0) {
      account.busy_ratio = std::min(1.0, account.busy_ratio.value_or(0) + charge.busy / observed);
    }
    account.total.allocated = std::max(account.total.allocated, charge.allocated);
    Add(account.total.processes, charge.processes);
    Add(account.total.memory, charge.memory);
  }
  for (auto& [tenant, account] : accounts) {
    if (account.total.processes) account.came = account.came.value_or(now);
    if (seconds <= 0) continue;
    if (!account.total.processes && bill.listed) account.came.reset();
    const bool idle = account.total.processes && account.busy_ratio.value_or(1) <= kIdleBelow;
    account.idle_seconds = idle ? account.idle_seconds + seconds : 0;
  }
}

void Ledger::Restore(const Books& earlier, Time now) {
  for (const auto& [uuid, accounts] : earlier) {
    for (const auto& [tenant, account] : accounts) {
      const bool named = !IsRemainder(tenant.owner);
      const bool fits = !named || named_accounts_ < options_.max_series;
      if (!fits || labels_.Published(tenant.owner) != tenant.owner) continue;
      const auto [entry, is_new] = accounts_[uuid].try_emplace(tenant, account);
      if (!is_new) continue;
      entry->second.last_charged = now;
      entry->second.job.reset();
      entry->second.shown_from = std::min(account.shown_from, now + options_.settle);
      if (named) ++named_accounts_;
    }
  }
}

void Ledger::DropGauges(const std::string& uuid) {
  for (auto& [tenant, account] : accounts_[uuid]) {
    ForgetPresence(account.total);
    account.busy_ratio.reset();
    account.idle_seconds = 0;
  }
}

void Ledger::Expire(Time now) {
  for (auto& [uuid, accounts] : accounts_) {
    std::erase_if(accounts, [&](const auto& entry) {
      const Account& account = entry.second;
      const Time final_since = std::max(account.last_charged, account.shown_from);
      const bool expired = !account.total.processes && now > final_since + options_.retain;
      if (expired && !IsRemainder(entry.first.owner)) --named_accounts_;
      return expired;
    });
  }
}

Ledger Ledger::For(const Audience& audience) const {
  Ledger shown(options_);
  for (const auto& [uuid, accounts] : accounts_) {
    for (const auto& [tenant, account] : accounts) {
      if (audience.Sees(tenant.owner)) shown.accounts_[uuid].emplace(tenant, account);
    }
  }
  return shown;
}

void Ledger::ForgetUser(const std::string& user) {
  for (auto& [uuid, accounts] : accounts_) {
    named_accounts_ -= std::erase_if(accounts, [&](const auto& entry) {
      return entry.first.owner.user == user && !IsRemainder(entry.first.owner);
    });
  }
}

const Ledger::Accounts& Ledger::AccountsOn(const std::string& uuid) const {
  static const Accounts kNone;
  const auto accounts = accounts_.find(uuid);
  return accounts == accounts_.end() ? kNone : accounts->second;
}

}  // namespace gputally
