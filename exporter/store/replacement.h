#pragma once

#include <optional>
#include <string>

#include "base/unique_fd.h"
#include "store/sqlite.h"

// Making a database that appears whole or not at all. Failures throw std::runtime_error.
namespace gputally {

// An empty database in a new file, which only its owner may read. The file is removed unless it is
// given its final name.
class DraftDatabase {
 public:
  explicit DraftDatabase(std::string path);
  DraftDatabase(const DraftDatabase&) = delete;
  DraftDatabase& operator=(const DraftDatabase&) = delete;
  ~DraftDatabase();

  sqlite::Connection& database() { return *database_; }
  void CopyFrom(sqlite::Connection& source);
  // Gives it the mode and, as far as this user may, the owner of the store's database; or the owner
  // of the store's directory if there is none, or if it is root's.
  void ImitateFileAt(const std::string& store_path);
  // Closes, syncs and renames it.
  void SaveAs(const std::string& path, bool overwrite);

 private:
  std::string path_;
  UniqueFd file_;
  std::optional<sqlite::Connection> database_;
};

enum class Replacing { kDamaged, kRestored };

// Where to make the database that is to replace the one at `path`; it removes what a crash has left
// there. This and the next two need the directory's lock.
std::string DraftPathFor(const std::string& path);
void RemoveDraftFor(const std::string& path);
// Puts the draft at `path`. What was there is renamed, with its write-ahead log, and its new path
// is returned; empty if there was nothing.
std::string ReplaceDatabase(const std::string& path, DraftDatabase& draft, Replacing why);
// Completes a replacement that a crash or an error has interrupted, if there is one.
void FinishReplacement(const std::string& path);
// For readers: `path`, or the database that is about to replace it.
std::string LatestDatabaseAt(const std::string& path);

}  // namespace gputally
