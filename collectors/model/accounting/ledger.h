#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/accounting/allocation.h"
#include "model/accounting/bill.h"
#include "model/audience.h"

namespace gputally {

struct LedgerOptions {
  std::vector<std::string> labels;  // The parts of an owner that tell owners apart.
  Duration settle{0};
  Duration retain{0};
  size_t max_series = 0;
  Duration interval = std::chrono::seconds(5);  // Between the reports of a GPU.
  bool has_job_map = false;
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
    // The job whose labels it follows; kNoJob if several jobs have added to it.
    std::optional<JobId> job;

    const Charge& Shown(Time now) const { return now < shown_from ? opening : total; }
  };
  using Accounts = std::map<Tenant, Account>;
  using Books = std::map<std::string, Accounts>;  // By the GPU's UUID.

  explicit Ledger(LedgerOptions options) : options_(std::move(options)) {}

  // The bill has only the labels that may be published. `has_busy` and `has_energy` tell whether
  // the GPU measures them at all.
  void Post(const Bill& bill, bool has_busy, bool has_energy, Time now);

  // Shows the job's accounts under these labels from now on. A new series starts at what the old
  // one last showed, so that increase() over both counts each second once.
  void SetLabels(JobId job, const Owner& owner, Time now);

  // Goes on from the counters of an earlier run, for those who have no account yet. Each stays for
  // the whole of its retention, since Prometheus may not have seen its last value.
  void Restore(const Books& earlier, Time now);

  // For a GPU that does not answer: its owners' gauges become unknown.
  void DropGauges(const std::string& uuid);

  void Expire(Time now);

  // With only the accounts that the audience sees.
  Ledger For(const Audience& audience) const;
  void ForgetUser(const std::string& user);

  const Accounts& AccountsOn(const std::string& uuid) const;
  const Books& books() const { return accounts_; }

  const PublishedLabels& labels() const { return labels_; }

 private:
  // Opens it if need be; past the cap it is that of `other`.
  Account& AccountFor(Accounts& accounts, const Tenant& billed, Time now);

  LedgerOptions options_;
  PublishedLabels labels_{options_.labels};
  Books accounts_;
  // Of the jobs that wait for a name, by UUID and instance. They have no series.
  std::map<JobId, std::map<std::pair<std::string, int>, Account>> unnamed_;
  size_t named_accounts_ = 0;
};

}  // namespace gputally
