#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "control/protocol.h"
#include "control/server.h"
#include "loop/off_loop.h"
#include "record/event_list.h"
#include "record/job_list.h"
#include "store/receipt.h"
#include "store/store_client.h"
#include "store/usage_report.h"

namespace gputally {

// Answers the requests for reports, receipts and events, later and through `send`. They are
// read and encoded off the loop. Each throws std::runtime_error to refuse.
class RecordService {
 public:
  // Takes a reply for the caller with that connection.
  using Sender = std::function<void(uint64_t connection, std::string line)>;

  RecordService(EventLoop& loop, const Node& node, StoreClient& store, StoreClient::Lane lane,
                Sender send);

  ControlReply SendReport(const Caller& caller, Words words);
  ControlReply SendReceipt(const Caller& caller, Words words);
  ControlReply SendJobs(const Caller& caller, Words words);
  ControlReply SendEvents(const Caller& caller, Words words);
  ControlReply SendBoards(const Caller& caller, Words words);
  // Stores all that waits in memory, and tells where the store is, for a backup.
  ControlReply Save(const Caller& caller, Words words);
  // Starts a check of every page, which salvages the store if one is bad.
  ControlReply Verify(const Caller& caller, Words words);

  // Sends what `reading` gives. `is_current` tells whether all bills until the request are in the
  // database.
  using UsageReading = std::function<std::string(sqlite::Connection&, bool is_current)>;
  ControlReply SendUsage(const Caller& caller, UsageReading reading);

 private:
  // Counts a request as open, and returns what ends it: with `*result`, or with the failure.
  OffLoop::Then Begin(const Caller& caller, const std::shared_ptr<std::string>& result);
  // Answers from memory alone. `failure` is why the store does not.
  void SendRecentEvents(const EventListQuery& query, const std::string& failure,
                        const std::shared_ptr<std::string>& result, const OffLoop::Then& end);
  // Whether the store is off, or has failed. One that is only slow has not.
  bool StoreIsUnusable() const;

  EventLoop& loop_;
  const Node& node_;
  StoreClient& store_;
  StoreClient::Lane lane_;
  Sender send_;
  OffLoop encoder_;  // For what is in memory.
  size_t open_requests_ = 0;
};

// For a client: the requests that ask these.
std::vector<std::string> RequestFor(const ReportQuery& query);
std::vector<std::string> RequestFor(const ReceiptQuery& query);
std::vector<std::string> RequestFor(const JobListQuery& query);
std::vector<std::string> RequestFor(const EventListQuery& query);

}  // namespace gputally
