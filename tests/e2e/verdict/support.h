#pragma once

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "e2e/harness/checks.h"
#include "e2e/harness/clients.h"

namespace gputally {

inline constexpr char kHealthy[] = "gputally_gpu_healthy";
inline constexpr char kReason[] = "gputally_gpu_unhealthy_reason";
inline constexpr char kXids[] = "gputally_gpu_xid_errors_total";

// Waits until `gputally check` begins with these words.
inline testing::AssertionResult Says(const Daemon& daemon, const std::string& start) {
  std::string line;
  if (Eventually([&] { return (line = daemon.Run({"check"}).out).starts_with(start); }))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "check says " << line;
}

// The same for "fit", and fails at once if it says "unfit" on the way.
inline testing::AssertionResult StaysFit(const Daemon& daemon) {
  std::string line;
  const auto is_verdict = [&] {
    line = Line(daemon.socket()).Ask("check");
    return !line.starts_with("ok cannot tell");
  };
  if (Eventually(is_verdict) && line.starts_with("ok fit")) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "check says " << line;
}

// The events of one kind.
inline std::vector<nlohmann::json> EventsOf(const Daemon& daemon, const std::string& kind) {
  std::vector<nlohmann::json> events;
  for (const nlohmann::json& event : nlohmann::json::parse(daemon.Run({"events", "--json"}).out)) {
    if (event.at("kind") == kind) events.push_back(event);
  }
  return events;
}

inline void RaiseByNvml(FakeGpu& gpu, unsigned xid) {
  ASSERT_TRUE(Eventually([&] { return gpu.EventRegistrations() > 0; }));
  gpu.RaiseXid(xid);
}

// Returns once the daemon has taken in all that the kernel log has now.
inline void CatchUpWithLog(FakeNode& node, const Daemon& daemon) {
  const double before = daemon.Page().Sum(kXids, {{"xid", "8"}});
  node.LogXid(node.gpu(0), 8);
  ASSERT_TRUE(daemon.Eventually(kXids, {{"xid", "8"}}, testing::Gt(before)));
}

}  // namespace gputally
