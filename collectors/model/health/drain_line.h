#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gputally {

// Reads and writes the line that a scheduler keeps for a drained node. drain_lift.h has an example.

struct NamedFault {
  int gpu = 0;
  std::string title;  // Such as "xid 48".
  std::string detail;

  bool IsDrain() const;
  // As a drain does, and a test's fault.
  bool OutlastsReboot() const;
  bool operator==(const NamedFault&) const = default;
};

// What a line had no room to name.
enum class Unnamed {
  kNothing,
  kFaults,   // No drains, and all known to the record that the line's ref points to.
  kUnknown,  // Possibly drains, or faults that the record has lost.
};

struct FaultsInLine {
  std::vector<NamedFault> named;
  Unnamed unnamed = Unnamed::kNothing;

  bool empty() const { return named.empty() && unnamed == Unnamed::kNothing; }
};

struct DrainRef {
  std::chrono::sys_time<std::chrono::milliseconds> time;
  std::string boot;  // May be empty.
};

struct DrainLine {
  FaultsInLine faults;
  std::optional<DrainRef> ref;  // The lines of release 0.2.0 have none.
};

// Of a verdict's text, such as "GPU 0,1: fabric; GPU 3: xid 48". Text that is cut short or cannot
// be read may hide anything. "driver: STATUS" names no fault, since every verdict judges the driver
// anew.
FaultsInLine ReadFaults(std::string_view why);
DrainLine ReadDrainLine(std::string_view line);

// What follows "unfit: ". `why` is the verdict's text, or empty if that is "fit". `earlier` are the
// other faults that keep the node drained. When room is short, details go first and drains last.
std::string WriteDrainText(std::string_view why, const FaultsInLine& earlier, const DrainRef& ref);

}  // namespace gputally
