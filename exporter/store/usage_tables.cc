#include "store/usage_tables.h"

#include <map>

#include "store/clock_tables.h"
#include "store/gap_table.h"
#include "store/month_tables.h"
#include "store/schema.h"
#include "store/usage_rows.h"

namespace gputally {
namespace {

using sqlite::Statement;

// Gives each device its row's id, and a row if it has none.
class DeviceIds {
 public:
  explicit DeviceIds(sqlite::Connection& database) : database_(database) {}

  int64_t Of(const BilledDevice& device) {
    const auto [known, is_new] = ids_.try_emplace(device);
    if (!is_new) return known->second;
    const auto with_device = [&](const char* sql) {
      Statement statement = database_.Prepare(sql);
      statement.With(device.uuid, device.number, device.name,
                     device.instance == kWholeGpu ? std::nullopt : std::optional(device.instance),
                     device.mig_profile);
      return statement;
    };
    Statement found = with_device(
        "SELECT id FROM devices "
        "WHERE uuid = ? AND gpu = ? AND name = ? AND mig_instance IS ? AND mig_profile = ?");
    if (found.Step()) return known->second = found.Int64(0);
    with_device("INSERT INTO devices VALUES (NULL, ?, ?, ?, ?, ?)").Step();
    return known->second = database_.Number("SELECT last_insert_rowid()");
  }

 private:
  sqlite::Connection& database_;
  std::map<BilledDevice, int64_t> ids_;
};

void PutJobs(sqlite::Connection& database, const UsageBatch& batch) {
  // An update of an indexed column rewrites a page of its index even if the value stays, so most
  // batches make do with the first statement.
  Statement extend = database.Prepare(
      "UPDATE jobs SET start_unix_us = ?2, end_unix_us = ?3, stopped_seconds = ?13 "
      "WHERE id = ?1 AND "
      "(running, user, account, slurm_job, array_task, namespace, pod, container, unit) = "
      "(?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)");
  Statement put = database.Prepare(
      "INSERT INTO jobs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13) "
      "ON CONFLICT (id) DO UPDATE SET (start_unix_us, end_unix_us, running, user, account, "
      "slurm_job, array_task, namespace, pod, container, unit, stopped_seconds) = "
      "(?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)");
  for (const auto& [id, job] : batch.jobs) {
    if (id == kNoJob) continue;
    const JobRecord& record = job.record;
    const Owner& owner = record.owner;
    for (Statement* statement : {&extend, &put}) {
      statement
          ->With(id, record.start, record.end, record.running, owner.user, owner.account,
                 owner.slurm_job, owner.array_task, owner.k8s_namespace, owner.pod, owner.container,
                 owner.unit, record.stopped_seconds)
          .Step();
      if (database.ChangedRows() > 0) break;
    }
  }
}

void AddUses(sqlite::Connection& database, const UsageBatch& batch, DeviceIds& devices) {
  Statement add = database.Prepare(R"(
INSERT INTO job_devices VALUES
  (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?20)
ON CONFLICT (job_id, device_id) DO UPDATE SET
  held_seconds = held_seconds + ?3,
  busy_seconds = busy_seconds + ?4,
  energy_joules = energy_joules + ?5,
  present_seconds = present_seconds + ?6,
  observed_seconds = observed_seconds + ?7,
  estimated_seconds = estimated_seconds + ?8,
  throttled_seconds = throttled_seconds + ?9,
  stalled_seconds = stalled_seconds + ?10,
  profiled_seconds = profiled_seconds + ?11,
  sm_active_seconds = sm_active_seconds + ?12,
  tensor_active_seconds = tensor_active_seconds + ?13,
  had_process = had_process OR ?14,
  peak_memory_bytes = coalesce(max(peak_memory_bytes, ?15), peak_memory_bytes, ?15),
  total_memory_bytes = coalesce(?16, total_memory_bytes),
  gpu_busy_seconds = gpu_busy_seconds + ?17,
  power_capped_seconds = power_capped_seconds + ?18,
  overheated_seconds = overheated_seconds + ?19,
  power_braked_seconds = power_braked_seconds + ?20)");
  for (const auto& [id, job] : batch.jobs) {
    for (const auto& [device, use] : job.uses) {
      add.With(id, devices.Of(device), use.amounts.held, use.amounts.busy, use.amounts.joules,
               use.present, use.observed, use.estimated, use.throttled, use.stalled, use.profiled,
               use.sm_active, use.tensor_active, use.had_process, use.peak_memory, use.total_memory,
               use.gpu_busy, use.power_capped, use.overheated, use.power_braked)
          .Step();
    }
  }
}

void AddQuarters(sqlite::Connection& database, const UsageBatch& batch, DeviceIds& devices) {
  Statement usage = database.Prepare(R"(
INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5, ?6)
ON CONFLICT (quarter, job_id, device_id) DO UPDATE SET
  held_seconds = held_seconds + ?4,
  busy_seconds = busy_seconds + ?5,
  energy_joules = energy_joules + ?6)");
  for (const auto& [id, job] : batch.jobs) {
    for (const auto& [place, amounts] : job.quarters) {
      usage
          .With(NumberOf(place.first), id, devices.Of(place.second), amounts.held, amounts.busy,
                amounts.joules)
          .Step();
    }
  }
  Statement times = database.Prepare(R"(
INSERT INTO gpu_time VALUES (?1, ?2, ?3, ?4)
ON CONFLICT (quarter, device_id) DO UPDATE SET
  watched_seconds = watched_seconds + ?3,
  idle_energy_joules = idle_energy_joules + ?4)");
  for (const auto& [place, time] : batch.gpu_times) {
    times.With(NumberOf(place.first), devices.Of(place.second), time.watched, time.idle_joules)
        .Step();
  }
}

void ReplaceTotals(sqlite::Connection& database, const UsageTotals& stored,
                   const UsageTotals& totals) {
  Statement remove = database.Prepare(
      "DELETE FROM usage_totals WHERE (user, account, namespace, mig_profile) = (?, ?, ?, ?)");
  for (const auto& [key, total] : stored) {
    if (!totals.contains(key))
      remove.With(key.user, key.account, key.k8s_namespace, key.mig_profile).Step();
  }
  Statement put = database.Prepare("REPLACE INTO usage_totals VALUES (?, ?, ?, ?, ?, ?, ?, ?)");
  for (const auto& [key, total] : totals) {
    if (const auto old = stored.find(key); old != stored.end() && old->second == total) continue;
    put.With(key.user, key.account, key.k8s_namespace, key.mig_profile, total.amounts.held,
             total.amounts.busy, total.amounts.joules, WallTime(total.last_charged))
        .Step();
  }
}

void ReplaceUnsettled(sqlite::Connection& database, const UnsettledUsage& unsettled) {
  database.Execute("DELETE FROM unsettled_usage");
  Statement put = database.Prepare("INSERT INTO unsettled_usage VALUES (?, ?, ?, ?, ?)");
  for (const auto& [key, amounts] : unsettled)
    put.With(key.first, key.second, amounts.held, amounts.busy, amounts.joules).Step();
}

void ReplaceLastBill(sqlite::Connection& database, const LastBill& last) {
  database.Prepare("REPLACE INTO last_bill VALUES (1, ?, ?, ?, ?, ?)")
      .With(last.boot_id, MicrosecondsSinceBoot(last.end.steady), last.end.wall,
            last.unanswered.count(), last.gpus)
      .Step();
}

}  // namespace

UsageTotals SelectTotals(sqlite::Connection& database) {
  UsageTotals totals;
  for (Statement rows = database.Prepare("SELECT * FROM usage_totals"); rows.Step();) {
    totals[{rows.Text(0), rows.Text(1), rows.Text(2), rows.Text(3)}] = {
        AmountsIn(rows, 4), std::chrono::floor<std::chrono::days>(rows.Time(7))};
  }
  return totals;
}

StoredUsage SelectStoredUsage(sqlite::Connection& database) {
  StoredUsage stored{.totals = SelectTotals(database),
                     .last_job_id = database.Number("SELECT max(id) FROM jobs"),
                     .clock = SelectClock(database)};
  std::map<JobId, JobRecord> jobs;
  Statement running = database.Prepare("SELECT * FROM jobs INDEXED BY running_jobs WHERE running");
  while (running.Step()) jobs[running.Int64(0)] = JobIn(running);

  if (SchemaVersion(database) >= 3) {
    Statement job = database.Prepare("SELECT * FROM jobs WHERE id = ?");
    for (Statement rows = database.Prepare("SELECT * FROM unsettled_usage"); rows.Step();) {
      const JobId id = rows.Int64(0);
      stored.unsettled[{id, rows.Text(1)}] = AmountsIn(rows, 2);
      if (job.With(id).Step()) (jobs[id] = JobIn(job)).settled = false;
    }
    stored.waiting = SelectWaiting(database);
    if (Statement row = database.Prepare("SELECT * FROM last_bill"); row.Step())
      stored.last_bill = {row.Text(1), MomentIn(row, 2), Duration(row.Int64(4)), row.Int(5)};
  }

  Statement gpus = database.Prepare("SELECT count(*) FROM job_devices WHERE job_id = ?");
  for (auto& [id, job] : jobs) {
    gpus.With(id).Step();
    stored.gpu_counts[id] = gpus.Int(0);
    stored.running.push_back(std::move(job));
  }
  return stored;
}

int64_t LastBatch(sqlite::Connection& database) {
  return database.Number("SELECT last_batch FROM usage_state");
}

void AddBatch(sqlite::Connection& database, int64_t id, const UsageBatch& batch,
              const UsageTotals& stored) {
  database.Prepare("UPDATE usage_state SET last_batch = ?1 WHERE last_batch != ?1").With(id).Step();
  if (database.ChangedRows() == 0) return;
  database.Execute("DELETE FROM pending_usage");
  for (const Redating& redating : batch.redatings) Redate(database, redating);
  DeviceIds devices(database);
  PutJobs(database, batch);
  AddUses(database, batch, devices);
  AddQuarters(database, batch, devices);
  ReplaceTotals(database, stored, batch.totals);
  ReplaceUnsettled(database, batch.unsettled);
  PutMonthChanges(database, batch.months);
  for (const Gap& gap : batch.gaps) AddGap(database, gap);
  if (batch.last_bill) ReplaceLastBill(database, *batch.last_bill);
  if (batch.clock) ReplaceClock(database, *batch.clock);
}

std::optional<Quarter> OldestQuarter(sqlite::Connection& database) {
  Statement row = database.Prepare(
      "SELECT min(quarter) FROM (SELECT min(quarter) AS quarter FROM usage "
      "UNION ALL SELECT min(quarter) FROM gpu_time)");
  return row.Step() && !row.IsNull(0) ? std::optional(QuarterIn(row, 0)) : std::nullopt;
}

void DropUsageBefore(sqlite::Connection& database, Quarter before) {
  database.Execute("BEGIN IMMEDIATE");
  // A job has usage in the quarter in which it ended, so it is found when that one goes.
  database
      .Prepare(
          "DELETE FROM jobs WHERE id IN (SELECT job_id FROM usage WHERE quarter < ?) "
          "AND end_unix_us <= ?")
      .With(NumberOf(before), WallTime(before))
      .Step();
  // Its usage may have been lost, or been redated by less than the job was. Early jobs have low
  // ids.
  database
      .Prepare(
          "DELETE FROM jobs WHERE id IN (SELECT id FROM jobs ORDER BY id LIMIT 1000) "
          "AND NOT running AND end_unix_us <= ?")
      .With(WallTime(before - std::chrono::days(1)))
      .Step();
  database.Prepare("DELETE FROM gaps WHERE to_unix_us <= ?").With(WallTime(before)).Step();
  for (const char* sql :
       {"DELETE FROM usage WHERE quarter < ?", "DELETE FROM gpu_time WHERE quarter < ?",
        "UPDATE usage_state "
        "SET dropped_before_quarter = max(coalesce(dropped_before_quarter, ?1), ?1)"}) {
    database.Prepare(sql).With(NumberOf(before)).Step();
  }
  database.Execute("COMMIT");
}

}  // namespace gputally
