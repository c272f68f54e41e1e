#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.h"
#include "model/time.h"

// Each command prints its result, and throws to fail: UsageError for a wrong call, and any other
// std::exception for a failure.
namespace gputally {

// Until SIGTERM or SIGINT.
void Serve(const Settings& settings);

void PrintMetrics(const Settings& settings);
void PrintDevices(const Settings& settings, bool json);

struct StatusOptions {
  bool json = false;
  bool processes = false;  // For JSON; the text always has them.
  bool watch = false;
};

void PrintStatus(const Settings& settings, const StatusOptions& options);

// Prints the verdict's line, and returns the exit status. It never throws, and ends the process
// rather than take more than a second.
int Check(const std::function<Settings()>& load, const std::string& gpu, bool nagios);
// `since` and `gpu` may be empty.
void PrintEvents(const Settings& settings, const std::string& since, const std::string& gpu,
                 bool json);
void Drain(const Settings& settings, const std::string& gpu, const std::string& reason);
void ClearFault(const Settings& settings, const std::string& gpu);

struct ReportOptions {
  std::string since;  // Both may be empty.
  std::string until;
  std::vector<std::string> by;
  std::string format = "table";
};

void PrintReport(const Settings& settings, const ReportOptions& options);
// `id` is empty for the caller's own job.
void PrintReceipt(const Settings& settings, const std::string& id, bool json);

struct Job {
  std::vector<std::string> command;
  std::string pool;
  int gpus = 1;
  uint64_t memory = 0;
  bool exclusive = false;
  bool wait = false;
  std::optional<Duration> timeout;
};

// Becomes the job. Returns only if it is refused or cannot be executed, with the exit status that
// says so.
int RunJob(const Settings& settings, const Job& job);

}  // namespace gputally
