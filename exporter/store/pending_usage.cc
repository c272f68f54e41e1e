#include "store/pending_usage.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "base/gzip.h"
#include "base/log.h"
#include "base/text.h"
#include "store/batch_json.h"
#include "store/schema.h"
#include "store/usage_tables.h"

namespace gputally {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFirstSchemaWithRow = 3;
constexpr int kDraftVersion = 1;

std::optional<UsageBatch> SelectPendingRow(sqlite::Connection& database) {
  if (SchemaVersion(database) < kFirstSchemaWithRow) return std::nullopt;
  sqlite::Statement row = database.Prepare("SELECT batch FROM pending_usage");
  if (!row.Step()) return std::nullopt;
  try {
    return BatchFromJson(Json::parse(Gunzip(row.Text(0)).value_or("")), SelectTotals(database));
  } catch (const Json::exception&) {
    log::Warning("the store's pending usage is damaged, so reports will lack up to five minutes");
    return std::nullopt;
  }
}

// The later of the drafts that are whole, and that follow the last batch in the tables.
std::optional<UsageBatch> ReadDraft(sqlite::Connection& database,
                                    const std::string& database_path) {
  std::optional<UsageBatch> latest;
  int64_t sequence = 0;
  for (const char* suffix : kDraftSuffixes) {
    const std::string path = database_path + suffix;
    const std::optional<std::string> text = ReadGzipFile(path);
    if (!text && errno == EACCES)
      throw sqlite::Error(fmt::format("cannot read {}: {}", path, ErrorText(errno)));
    if (!text) continue;
    try {
      const Json json = Json::parse(*text);
      if (json.at("version") != kDraftVersion || json.at("after_batch") != LastBatch(database) ||
          json.at("sequence") <= sequence) {
        continue;
      }
      latest = BatchFromJson(json.at("batch"), SelectTotals(database));
      sequence = json.at("sequence");
    } catch (const Json::exception&) {
      continue;  // It has passed its checksum, so it is not gputally's.
    }
  }
  return latest;
}

}  // namespace

void ReplacePendingUsage(sqlite::Connection& database, const UsageBatch& batch,
                         const UsageTotals& stored) {
  database.Prepare("REPLACE INTO pending_usage VALUES (1, CAST(? AS BLOB))")
      .With(Gzip(BatchToJson(batch, stored).dump(-1, ' ', false, Json::error_handler_t::replace)))
      .Step();
}

std::optional<UsageBatch> ReadPendingUsage(sqlite::Connection& database,
                                           const std::string& database_path) {
  std::optional<UsageBatch> row = SelectPendingRow(database);
  return row ? row : ReadDraft(database, database_path);
}

void Include(const UsageBatch& pending, StoredUsage& stored) {
  stored.totals = pending.totals;
  stored.unsettled = pending.unsettled;
  stored.waiting = pending.months.waiting;
  for (const Redating& redating : pending.redatings) {
    for (JobRecord& job : stored.running) job = Redated(job, redating);
    if (stored.last_bill) stored.last_bill->end.wall = redating.Of(stored.last_bill->end.wall);
  }
  if (pending.last_bill) stored.last_bill = pending.last_bill;
  if (pending.clock) stored.clock = pending.clock;
  std::erase_if(stored.running,
                [&](const JobRecord& job) { return pending.jobs.contains(job.id); });
  for (const auto& [id, job] : pending.jobs) {
    stored.last_job_id = std::max(stored.last_job_id, id);
    if (!job.record.running && job.record.settled) continue;
    stored.running.push_back(job.record);
    stored.gpu_counts[id] = std::max(stored.gpu_counts[id], static_cast<int>(job.uses.size()));
  }
}

}  // namespace gputally
