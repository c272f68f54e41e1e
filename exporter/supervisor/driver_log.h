#pragma once

#include <map>
#include <set>
#include <string>

#include "base/log_throttle.h"
#include "model/inventory/report.h"
#include "model/time.h"

namespace gputally {

// Tells the log what has changed about the driver, without repeating itself.
class DriverLog {
 public:
  void Status(const DriverReport& report, Time now);
  void Once(const Notice& notice);

 private:
  DriverStatus logged_status_ = DriverStatus::kStarting;
  std::string logged_sentence_;
  std::map<DriverStatus, LogThrottle> statuses_;
  std::set<std::string> noticed_;
};

}  // namespace gputally
