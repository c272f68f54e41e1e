#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>
#include "model/devices/gpu.h"
#include "model/devices/xid.h"

namespace gputally {

// Lets each topic through once a minute, and a limited number of topics. Not thread-safe.
class RepeatFilter {
 public:
  enum class Answer { kPass, kHold, kFirstOverLimit };

  explicit RepeatFilter(size_t max_topics = 32) : max_topics_(max_topics) {}

  Answer Ask(const std::string& topic, Time now);

 private:
  size_t max_topics_;
  std::map<std::string, Time> recent_;
  std::optional<Time> overflowed_;
};

// Tells the log what has changed about the driver and the GPUs, without repeating itself. Each kind
// of line about each GPU has a limit of its own, so a flood of one kind crowds out no other.
class DriverLog {
 public:
  void Status(const DriverReport& report, Time now);
  void Health(const Gpu& gpu, Time now);
  void Xid(const Gpu& gpu, int xid, Time now);
  void Once(const Notice& notice);

 private:
  struct GpuLines {
    std::vector<Reason> logged;
    RepeatFilter health;
    std::map<XidCause, RepeatFilter> xids;
  };

  DriverStatus logged_status_ = DriverStatus::kStarting;
  std::string logged_sentence_;
  std::map<DriverStatus, RepeatFilter> statuses_;
  std::map<std::string, GpuLines> gpus_;
  std::set<std::string> noticed_;
};

}  // namespace gputally
