#include "model/accounting/ledger.h"

#include <algorithm>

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

}  // namespace

void Ledger::Post(const Bill& bill, bool has_busy, bool has_energy, Time now) {
  DropGauges(bill.gpu);
  Accounts& accounts = accounts_[bill.gpu];
  for (const auto& [billed, charge] : bill.charges) {
    Tenant tenant = billed;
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
    account.last_charged = now;
    account.has_busy |= has_busy && tenant.instance == kWholeGpu;
    account.has_energy |= has_energy && tenant.instance == kWholeGpu;
    account.total.busy += charge.busy;
    account.total.held += charge.held;
    account.total.joules += charge.joules;
    Add(account.total.processes, charge.processes);
    Add(account.total.memory, charge.memory);
  }
}

void Ledger::DropGauges(const std::string& uuid) {
  for (auto& [tenant, account] : accounts_[uuid]) {
    account.total.processes.reset();
    account.total.memory.reset();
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

const Ledger::Accounts& Ledger::AccountsOn(const std::string& uuid) const {
  static const Accounts kNone;
  const auto accounts = accounts_.find(uuid);
  return accounts == accounts_.end() ? kNone : accounts->second;
}

Owner Ledger::Published(Owner owner) const {
  if (IsRemainder(owner)) return owner;
  for (const OwnerLabel& label : kOwnerLabels) {
    if (std::ranges::find(options_.labels, label.name) == options_.labels.end()) {
      (owner.*label.part).clear();
    }
  }
  return owner;
}

}  // namespace gputally
