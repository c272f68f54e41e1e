#pragma once

#include <string>

#include "model/time.h"
#include "model/vocabulary.h"

namespace gputally {

// Why a record began. The names are stored, so they never change.
enum class RecordCause {
  kNewStore,
  kBeforeUpgrade,
  kUpgrade,
  kNewMachine,
  kRestore,
  kCopied,
  kOlderCopy,
  kRemoved,
  kSalvage,
  kUnknown,
  kCount
};

inline constexpr Term<RecordCause> kRecordCauses[] = {
    {RecordCause::kNewStore, "new_store", "The state directory was empty."},
    {RecordCause::kBeforeUpgrade, "before_upgrade", "It is the history that release 0.2.0 kept."},
    {RecordCause::kUpgrade, "upgrade", "It follows that history."},
    {RecordCause::kNewMachine, "new_machine", "All the GPUs are new."},
    {RecordCause::kRestore, "restore", "A backup was restored."},
    {RecordCause::kCopied, "copied", "The state directory is a copy of the one that was in use."},
    {RecordCause::kOlderCopy, "older_copy", "An older or other database took the store's place."},
    {RecordCause::kRemoved, "removed", "The database was removed."},
    {RecordCause::kSalvage, "salvage", "The database was damaged, and has been salvaged."},
    {RecordCause::kUnknown, "unknown", "Its cause was lost, or a later release wrote it."},
};
static_assert(IsComplete(kRecordCauses));

constexpr const Term<RecordCause>& TermOf(RecordCause cause) {
  return kRecordCauses[static_cast<size_t>(cause)];
}

// Whether the store may lack usage from just before such a record.
constexpr bool MayLackUsage(RecordCause cause) { return cause >= RecordCause::kRestore; }

// Names a record: an unbroken history of one node's usage.
struct RecordId {
  std::string id;  // Sixteen hexadecimal digits.
  WallTime start;
  RecordCause cause = RecordCause::kNewStore;

  bool operator==(const RecordId&) const = default;
};

}  // namespace gputally
