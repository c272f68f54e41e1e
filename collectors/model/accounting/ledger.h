#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/accounting/allocation.h"
#include "model/accounting/bill.h"

namespace gputally {

struct LedgerOptions {
  std::vector<std::string> labels;  // The parts of an owner that tell owners apart.
  Duration settle{0};
  Duration retain{0};
  size_t max_series = 0;
};

// Each owner's totals on each GPU, for as long as Prometheus needs to see them. Not thread-safe.
class Ledger {
 public:
  struct Account {
    Charge total;  // Its gauges are of the latest report.
    bool has_busy = false;
    bool has_energy = false;
    std::optional<double> busy_ratio;  // Its busy share of the latest report.
    double idle_seconds = 0;           // How long it has been there, and idle, without a break.
    std::optional<Time> came;          // Since when it has been on the GPU without a break.
    Time shown_from;  // Counters read `opening` until then, so that a scrape sees them start.
    Charge opening;   // Zero, unless it goes on from an account with fewer labels.
    Time last_charged;

    const Charge& Shown(Time now) const { return now < shown_from ? opening : total; }
  };
  using Accounts = std::map<Tenant, Account>;
  using Books = std::map<std::string, Accounts>;  // By the GPU's UUID.

  explicit Ledger(LedgerOptions options) : options_(std::move(options)) {}

  // The bill names owners as Published gives them. `has_busy` and `has_energy` tell whether the GPU
  // measures them at all.
  void Post(const Bill& bill, bool has_busy, bool has_energy, Time now);

  // Gives the job's labels to the accounts that it had under fewer. The new series starts at what
  // the old one last showed, so that increase() over both counts each second once.
  void Rename(const Allocation& job, Time now);

  // Goes on from the counters of an earlier run, for those who have no account yet. Each stays for
  // the whole of its retention, since Prometheus may not have seen its last value.
  void Restore(const Books& earlier, Time now);

  // For a GPU that does not answer: its owners' gauges become unknown.
  void DropGauges(const std::string& uuid);

  void Expire(Time now);

  const Accounts& AccountsOn(const std::string& uuid) const;
  const Books& books() const { return accounts_; }

  // The owner without the parts that are not to be published.
  Owner Published(Owner owner) const;

 private:
  LedgerOptions options_;
  Books accounts_;
  size_t named_accounts_ = 0;
};

}  // namespace gputally
