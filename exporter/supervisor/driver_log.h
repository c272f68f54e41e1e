#pragma once

#include <map>
#include <set>
#include <string>

#include "model/node.h"

namespace gputally {

// Tells the log what has changed about the driver and the GPUs, without repeating itself.
class DriverLog {
 public:
  void Status(const DriverReport& report);
  void Health(const Gpu& gpu);
  void Xid(const Gpu& gpu, int xid);
  void Once(const Notice& notice);

 private:
  // Whether the topic has not come up in the last minute.
  bool IsDue(const std::string& topic);

  std::string status_;
  std::map<std::string, std::string> ailments_;
  std::map<std::string, Time> recent_;
  std::set<std::string> noticed_;
};

}  // namespace gputally
