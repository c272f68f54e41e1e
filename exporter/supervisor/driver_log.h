#pragma once

#include <map>
#include <set>
#include <string>

#include "model/devices/report.h"
#include "supervisor/repeat_filter.h"

namespace gputally {

// Tells the log what has changed about the driver, without repeating itself.
class DriverLog {
 public:
  void Status(const DriverReport& report, Time now);
  void Once(const Notice& notice);

 private:
  DriverStatus logged_status_ = DriverStatus::kStarting;
  std::string logged_sentence_;
  std::map<DriverStatus, RepeatFilter> statuses_;
  std::set<std::string> noticed_;
};

}  // namespace gputally
