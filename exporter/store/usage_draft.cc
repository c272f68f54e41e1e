#include "store/usage_draft.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "base/text.h"
#include "store/batch_json.h"
#include "store/schema.h"
#include "store/usage_tables.h"

namespace gputally {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;

std::array<std::string, 2> PathsBeside(const std::string& database_path) {
  return {database_path + "-draft0", database_path + "-draft1"};
}

// Who may read the database may read its drafts, and nobody else.
std::array<MappedFile, 2> FilesBeside(const std::string& database_path) {
  struct stat status{};
  const mode_t mode = stat(database_path.c_str(), &status) == 0 ? status.st_mode & 0666U : 0600;
  const auto [first, second] = PathsBeside(database_path);
  return {MappedFile(first, mode), MappedFile(second, mode)};
}

}  // namespace

DraftWriter::DraftWriter(const std::string& database_path) : files_(FilesBeside(database_path)) {}

void DraftWriter::Write(const UsageBatch& batch, int64_t after, const UsageTotals& stored,
                        bool sync) {
  const Json json = {{"version", kFormatVersion},
                     {"after_batch", after},
                     {"sequence", ++sequence_},
                     {"batch", BatchToJson(batch, stored)}};
  MappedFile& file = files_.at(unsynced_);
  if (!file.Write(json.dump(-1, ' ', false, Json::error_handler_t::replace)) ||
      (sync && !file.Sync())) {
    throw sqlite::Error("cannot write its draft: " + ErrorText(errno));
  }
  if (sync) unsynced_ = 1 - unsynced_;
}

std::optional<UsageBatch> ReadDraft(sqlite::Connection& database,
                                    const std::string& database_path) {
  if (!HasUsageTables(database)) return std::nullopt;
  std::optional<UsageBatch> latest;
  int64_t sequence = 0;
  for (const std::string& path : PathsBeside(database_path)) {
    const std::optional<std::string> text = MappedFile::Read(path);
    if (!text) continue;
    try {
      const Json json = Json::parse(*text);
      if (json.at("version") != kFormatVersion || json.at("after_batch") != LastBatch(database) ||
          json.at("sequence") <= sequence) {
        continue;
      }
      latest = BatchFromJson(json.at("batch"), SelectStoredUsage(database).totals);
      sequence = json.at("sequence");
    } catch (const Json::exception&) {
      continue;  // It has passed its checksum, so it is not gputally's.
    }
    // Its totals are about to be served, so a power cut must not take them back.
    fdatasync(UniqueFd(open(path.c_str(), O_RDONLY | O_CLOEXEC)).get());
  }
  return latest;
}

void Include(const UsageBatch& draft, StoredUsage& stored) {
  stored.totals = draft.totals;
  std::erase_if(stored.running, [&](const JobRecord& job) { return draft.jobs.contains(job.id); });
  for (const auto& [id, job] : draft.jobs) {
    stored.last_job_id = std::max(stored.last_job_id, id);
    if (job.record.running) stored.running.push_back(job.record);
  }
}

}  // namespace gputally
