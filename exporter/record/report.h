#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "model/accounting/usage_record.h"
#include "model/audience.h"
#include "record/json.h"

namespace gputally {

// In place of the owner, for energy that was used while nobody held the GPU.
inline constexpr char kIdleOwner[] = "(idle)";
inline constexpr char kMigProfileKey[] = "mig_profile";

struct ReportQuery {
  Quarter since;
  Quarter until;  // The first that is left out.
  std::vector<std::string> keys;
  // For days and months: how far local time is ahead of UTC from each of these quarters on.
  std::map<Quarter, Quarters> offsets;
  Audience audience{};
  bool for_merging = false;   // Whether to add `records`, and each row's `slurm_jobs`.
  std::string from_record{};  // Leaves out what came before the record with this id.
};

// The usage of a period, summed by some keys such as `user` and `day`.
struct Report {
  struct Row {
    std::vector<std::string> values;  // Of the keys.
    Amounts amounts;
    int64_t jobs = 0;
    std::vector<std::string> slurm_jobs{};  // Of those, the ones that other nodes may count too.
  };

  struct Record {
    std::string id, cause;

    GPUTALLY_KEYS(Record, id, cause)
  };

  // All gaps of one kind, as far as they fall in the period.
  struct Missing {
    std::string kind;  // One of kGapNames.
    WallTime from;     // The start of the first, and the end of the last.
    WallTime to;
    double seconds = 0;  // GPU-seconds, at most.
  };

  // Those asked for, and then `mig_profile` if it takes that to keep instances from whole GPUs.
  std::vector<std::string> keys;
  std::vector<Row> rows;  // In the order of their values.
  // Of the period until now. With several GPUs, the first is their mean.
  double unobserved_seconds = 0;
  double dropped_seconds = 0;
  // If the record began within the period: when, and how much of the unobserved time came before.
  std::optional<WallTime> record_start;
  double before_record_seconds = 0;
  bool current = true;  // False if the store lacks the latest usage.
  // Upper bound on the held GPU-seconds that the rows lack, apart from those of jobs that began and
  // ended in unobserved time.
  double missing_seconds = 0;
  std::vector<Missing> gaps;    // What that is the sum of.
  std::vector<Record> records;  // Oldest first.
  bool counts_jobs = true;      // False if it is from month totals, which know no jobs.
  bool only_own = false;        // Other users are left out.
};

// All of it on one line, as the socket sends it; and back.
std::string ReportJson(const Report& report);
Report ParseReport(std::string_view json);
Report ReportFrom(const JsonKeys::Json& tree);

// The rows in each format of `gputally report`.
std::string ReportRowsJson(const Report& report);
// Only a person gets small figures in minutes and Wh, since a script would take them for hours.
std::string ReportTable(const Report& report, bool for_person = false);
std::string ReportCsv(const Report& report, Interval period);

// Its held time less its busy time.
double IdleSeconds(const Amounts& amounts);
// "3.0 GPU-minutes". Rounded up, since it is for a bound.
std::string GpuTimeText(double seconds);

// Hours and kWh; or minutes and Wh, where the greatest figure would hardly show in those.
struct ReportUnits {
  const char* time = "h";
  double seconds = 3600;
  const char* energy = "kWh";
  double joules = 3.6e6;
  int decimals = 2;

  static ReportUnits For(const Amounts& greatest);
};

// What a reader must know before billing from it. `period` is in seconds.
std::vector<std::string> CaveatsOf(const Report& report, double period);

}  // namespace gputally
