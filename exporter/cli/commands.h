#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/period.h"
#include "cli/record_source.h"
#include "cli/scope.h"
#include "config/settings.h"
#include "model/node.h"

// Each command prints its result, and throws to fail: UsageError for a wrong call, and any other
// std::exception for a failure.
namespace gputally {

// Runs the command that the arguments name, and returns the exit status.
int RunCommandLine(std::vector<std::string> arguments);

// Reads the node once, with no daemon. `remembered` has the faults that no reading shows, such as
// Xids and drains; `why_unreadable` says why those could not be read.
Node CollectOnce(Settings settings, const HealthRecord& remembered = {},
                 const std::string& why_unreadable = "");

void PrintMetrics(const Settings& settings);
void PrintDevices(const Settings& settings, bool json);

struct StatusOptions {
  bool json = false;
  bool processes = false;  // For JSON; the text always has them.
  bool watch = false;
};

// This and the other commands that take a Scope return the exit status.
int PrintStatus(const Scope& scope, const StatusOptions& options);

struct CheckOptions {
  std::string gpu;  // Empty for the whole node.
  bool nagios = false;
  bool strict = false;
  bool json = false;
};
// Prints the verdict's line, and returns the exit status. It never throws, and ends the process
// rather than take more than a second.
int Check(const std::function<Settings()>& load, const CheckOptions& options);
struct EventsOptions {
  PeriodOptions period;
  std::string gpu;  // Both may be empty.
  std::string user;
  bool json = false;
};
int PrintEvents(const Scope& scope, const EventsOptions& options);
// These two return the exit status: 1 if the change was not stored, or has left a fault active.
int Drain(const Settings& settings, const std::string& gpu, const std::string& reason);
int ClearFault(const Settings& settings, const std::string& gpu, bool weak);

struct TestOptions {
  std::vector<std::string> gpus;  // Empty for all that are free.
  Duration length{0};             // 0 for the quick test.
  std::string plant;              // A fault to plant in the test's own data; may be empty.
  bool force = false;
  bool epilog = false;
  bool json = false;
};
// Returns the exit status: 1 for a GPU that failed or is weak, or else 2 for one that was not
// tested.
int TestGpus(const Settings& settings, const TestOptions& options);
// `name` is empty for all.
int PrintBoards(const Scope& scope, const std::string& name, bool json);

struct ReportOptions {
  PeriodOptions period;
  std::optional<std::string> user;
  std::optional<std::string> account;
  std::string sort;
  size_t top = 0;  // 0 for all rows.
  std::vector<std::string> by;
  std::string format = "table";
};

std::vector<std::string> CommandReportKeys();
int PrintReport(const Scope& scope, const ReportOptions& options);
// `id` is empty for the caller's own job.
int PrintReceipt(const Scope& scope, const std::string& id, bool json);

struct JobsOptions {
  PeriodOptions period;
  std::string user;  // Both may be empty.
  std::string account;
  bool json = false;
};
int PrintJobs(const Scope& scope, const JobsOptions& options);

// Returns the exit status: 1 if the file was written, but lacks something.
int MakeBackup(const RecordLocation& location, const std::string& file, bool overwrite);
void RestoreBackup(const RecordLocation& location, const std::string& file);

// Asks first, unless `confirmed`. Returns the exit status: 1 if the answer was no.
int ForgetUser(const Settings& settings, const std::string& user, bool confirmed);

struct RunOptions {
  std::vector<std::string> command;
  std::string pool;
  int gpus = 1;
  uint64_t memory = 0;
  bool exclusive = false;
  bool numbers = false;
  bool wait = false;
  std::optional<Duration> timeout;
};

// Becomes the job. Returns only if it is refused or cannot be executed, with the exit status that
// says so.
int RunJob(const Settings& settings, const RunOptions& job);

}  // namespace gputally
