#pragma once

#include <optional>
#include <set>
#include <string>

#include "model/health/health_record.h"

namespace gputally {

// A list of the active faults, in a small file beside the database. Nothing is restored from it: it
// only shows that the database has lost a fault, by being removed, cut short or replaced with an
// older copy, or because it could not be written. The file is overwritten in place, which most full
// disks allow. It blocks on the disk, and is not thread-safe.
//
// A fault leaves the list before the commit that ends it, and enters it after the commit that
// begins it has been tried. So a crash in between is not mistaken for a loss.
class FaultList {
 public:
  explicit FaultList(const std::string& database_path);

  bool exists() const { return listed_.has_value(); }
  // A sentence that names the listed faults which the record lacks; empty if there are none.
  std::string LossIn(const HealthRecord& record) const;

  void RemoveEnded(const HealthRecord& record);
  void AddActive(const HealthRecord& record);

 private:
  void Replace(std::set<std::string> lines);

  std::string path_;
  std::optional<std::set<std::string>> listed_;  // Nothing if the file is missing or torn.
};

}  // namespace gputally
