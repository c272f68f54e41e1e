#include "store/usage_draft.h"

#include <fcntl.h>
#include <fmt/core.h>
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

// Who may read the database may read its drafts, and nobody else.
std::array<MappedFile, 2> FilesBeside(const std::string& database_path) {
  struct stat status{};
  const mode_t mode = stat(database_path.c_str(), &status) == 0 ? status.st_mode & 0666U : 0600;
  return {MappedFile(database_path + kDraftSuffixes[0], mode),
          MappedFile(database_path + kDraftSuffixes[1], mode)};
}

}  // namespace

DraftWriter::DraftWriter(const std::string& database_path) : files_(FilesBeside(database_path)) {}

bool DraftWriter::Write(const UsageBatch& batch, int64_t after, const UsageTotals& stored,
                        bool sync) {
  const Json json = {{"version", kFormatVersion},
                     {"after_batch", after},
                     {"sequence", ++sequence_},
                     {"batch", BatchToJson(batch, stored)}};
  MappedFile& file = files_.at(unsynced_);
  if (!file.Write(json.dump(-1, ' ', false, Json::error_handler_t::replace)) ||
      (sync && !file.Sync())) {
    return false;
  }
  if (sync) unsynced_ = 1 - unsynced_;
  return true;
}

std::optional<UsageBatch> ReadDraft(sqlite::Connection& database,
                                    const std::string& database_path) {
  if (!HasUsageTables(database)) return std::nullopt;
  std::optional<UsageBatch> latest;
  int64_t sequence = 0;
  for (const char* suffix : kDraftSuffixes) {
    const std::string path = database_path + suffix;
    const std::optional<std::string> text = MappedFile::Read(path);
    if (!text && errno == EACCES) {
      throw sqlite::Error(fmt::format("cannot read {}: {}", path, ErrorText(errno)));
    }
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
