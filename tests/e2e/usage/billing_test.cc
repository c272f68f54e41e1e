// 43 jobs through a restart, a kill and an outage of Prometheus, held against what really ran.

#include <fmt/core.h>

#include <cmath>
#include <cstdlib>
#include <numbers>
#include <optional>

#include "base/file.h"
#include "e2e/harness/clients.h"
#include "e2e/usage/support.h"
#include "model/accounting/usage_record.h"
#include "support/prometheus.h"

namespace gputally::usage_test {
namespace {

constexpr int kJobs = 43;
constexpr int kGpus = 4;
constexpr int kFirstJob = 1000;
constexpr uid_t kLateUser = kAda + 3;

// The first query of the manual, for one of the totals, by user, and for all months.
std::string DocumentedQuery(const std::string& total) {
  const std::string page = ReadFile(GPUTALLY_SOURCE_DIR "/docs/billing.md").value();
  const size_t start = page.find('\n', page.find("```promql"));
  std::string query = page.substr(start, page.find("```", start) - start);
  query = Replaced(query, "gputally_month_held_seconds_total", total);
  return Replaced(Replaced(query, R"(month="2026-11", )", ""), "by (account)", "by (user)");
}

// Runs the jobs, and keeps the truth of the time in which a daemon runs.
class Script {
 public:
  Script(FakeNode& node, double job_seconds) : node_(node), job_seconds_(job_seconds) {}

  int started() const { return started_; }
  const std::map<std::string, Amounts>& truth() const { return truth_; }

  // With `counts` false, what has run since the previous call was not to be seen.
  void Tally(bool counts) {
    for (auto& [index, job] : running_) {
      const Amounts now = Meter(index);
      const Amounts& then = job.metered;
      if (counts)
        truth_[job.user] += {now.held - then.held, now.busy - then.busy, now.joules - then.joules};
      job.metered = now;
    }
  }

  // Ends the jobs that are due, and starts others. False when all have run.
  bool Step(bool late_user) {
    Tally(/*counts=*/true);
    for (int index = 0; index < kGpus; ++index) {
      const auto job = running_.find(index);
      const double now = Meter(index).held;
      if (job == running_.end()) {
        if (started_ < kJobs && now > free_from_[index]) Start(index, late_user);
      } else if (now > job->second.end) {
        node_.gpu(index).SetBusy(0);
        node_.gpu(index).SetPower(70);
        node_.EndProcess(job->second.id);
        std::filesystem::remove(node_.files() / fmt::format("jobs/{}", index));
        free_from_[index] = now + 0.6;
        running_.erase(job);
      }
    }
    return started_ < kJobs || !running_.empty();
  }

 private:
  struct Job {
    int id;
    std::string user;
    double end;
    Amounts metered;
  };

  Amounts Meter(int index) const {
    const FakeGpu& gpu = node_.gpu(index);
    return {Seconds(Clock::now().time_since_epoch()), gpu.TrueBusySeconds(),
            gpu.TrueEnergyJoules()};
  }

  void Start(int index, bool late_user) {
    const int id = kFirstJob + started_++;
    const uid_t uid = late_user ? kLateUser : kAda + id % 3;
    const std::string user = std::to_string(uid);
    // The driver rounds down to a whole percent, so loads must fall anywhere between two of them.
    const double load = 0.3 + 0.7 * std::fmod(id * std::numbers::phi, 1);
    const Amounts now = Meter(index);
    running_[index] = {id, user, now.held + job_seconds_ * (0.7 + 0.15 * (id % 5)), now};
    std::filesystem::rename(node_.files().Write("jobs/.new", fmt::format("{} user={}\n", id, user)),
                            node_.files() / fmt::format("jobs/{}", index));
    node_.AddProcess({.pid = id, .uid = uid, .cgroup = InJob(id)});
    node_.gpu(index).AddProcess({.pid = id});
    node_.gpu(index).SetBusy(load);
    node_.gpu(index).SetPower(70 + 600 * load);
  }

  FakeNode& node_;
  double job_seconds_;
  int started_ = 0;
  std::map<int, Job> running_;  // By GPU.
  std::map<int, double> free_from_;
  std::map<std::string, Amounts> truth_;
};

// The short jobs of a test run are mostly edges, which a loaded machine blurs. Long ones are the
// benchmark: GPUTALLY_TEST_JOB_SECONDS=30.
TEST(Billing, ReportAndQueryAgreeWithTheTruthThroughRestartsAndAnOutage) {
  REQUIRE_PROMETHEUS();
  const char* given = std::getenv("GPUTALLY_TEST_JOB_SECONDS");
  const double tolerance = given != nullptr ? 0.005 : 0.2;
  FakeNode node({.gpus = kGpus});
  Script script(node, given != nullptr ? std::stod(given) : 3);
  DaemonOptions options = WithJobMap(node, {.settings = {{"owners.settle", "75s"}}});
  std::optional<Daemon> daemon(std::in_place, node, options);
  options.settings["web.listen_address"] = fmt::format("127.0.0.1:{}", daemon->port());
  const Prometheus prometheus({.ports = {daemon->port()}, .interval = "1s"});

  BillWatch watch;
  const auto run_until_started = [&](int jobs, bool late_user = false) {
    Time next_scrape;
    const auto step = [&] {
      const bool goes_on = script.Step(late_user);
      if (Clock::now() > next_scrape) {
        watch.ExpectNoneFell(daemon->Page());
        next_scrape = Clock::now() + std::chrono::seconds(1);
      }
      return !goes_on || script.started() >= jobs;
    };
    ASSERT_TRUE(Eventually(step, std::chrono::hours(1)));
  };
  const auto restart = [&](int signal) {
    watch.ExpectNoneFell(daemon->Page());
    script.Tally(/*counts=*/true);
    daemon->Stop(signal);
    daemon.emplace(node, options);
    script.Tally(/*counts=*/false);
    watch.ExpectNoneFell(daemon->Page());
  };
  run_until_started(10);
  restart(SIGTERM);
  run_until_started(16);
  prometheus.Signal(SIGSTOP);
  run_until_started(21, /*late_user=*/true);
  restart(SIGKILL);
  run_until_started(26, /*late_user=*/true);
  run_until_started(35);
  prometheus.Signal(SIGCONT);
  run_until_started(kJobs + 1);
  ASSERT_TRUE(daemon->EventuallyAbsent(owner_test::kProcesses));
  ASSERT_TRUE(daemon->Observes(node.gpu(0), 1.5));

  const std::map<std::string, Json> jobs = ReportBy(node, "slurm_job");
  for (int id = kFirstJob; id < kFirstJob + kJobs; ++id) {
    EXPECT_TRUE(jobs.contains(std::to_string(id)) && jobs.at(std::to_string(id))["jobs"] == 1)
        << id;
  }
  const std::map<std::string, Json> users = ReportBy(node, "user");
  ASSERT_TRUE(script.truth().contains(std::to_string(kLateUser)));
  for (const auto& [key, part] : {std::pair("held_seconds", &Amounts::held),
                                  {"busy_seconds", &Amounts::busy},
                                  {"energy_joules", &Amounts::joules}}) {
    const std::string query = DocumentedQuery(fmt::format("gputally_month_{}_total", key));
    for (const auto& [user, truth] : script.truth()) {
      const double reported = users.at(user)[key];
      const std::string own =
          fmt::format("({}) and on (user) {}{{user='{}'}}", query, kUsageHeld, user);
      double queried = 0;
      EXPECT_TRUE(Eventually([&] {
        queried = prometheus.Value(own).value_or(0);
        return std::abs(queried / reported - 1) < tolerance / 10;
      })) << user
          << ' ' << key;
      fmt::print("{} {}: true {:.2f}, report {:+.3f}%, query {:+.3f}%\n", user, key, truth.*part,
                 100 * (reported / truth.*part - 1), 100 * (queried / truth.*part - 1));
      EXPECT_NEAR(reported / truth.*part, 1, tolerance) << user << ' ' << key;
      EXPECT_NEAR(queried / truth.*part, 1, tolerance) << user << ' ' << key;
    }
  }
}

}  // namespace
}  // namespace gputally::usage_test
