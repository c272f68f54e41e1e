#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "control/server.h"
#include "store/receipt.h"
#include "store/usage_report.h"
#include "supervisor/supervisor.h"

namespace gputally {

// Answers the requests for reports and receipts, later and through the server. Each throws
// std::runtime_error to refuse.
class UsageService {
 public:
  using Words = std::span<const std::string_view>;

  UsageService(Supervisor& supervisor, ControlServer& server)
      : supervisor_(supervisor), server_(server) {}

  void SendReport(const Caller& caller, Words words);
  void SendReceipt(const Caller& caller, Words words);

 private:
  // `is_current` tells whether all bills until the request are in the database.
  using Reading = std::function<std::string(sqlite::Connection&, bool is_current)>;

  void Answer(const Caller& caller, Reading reading);

  Supervisor& supervisor_;
  ControlServer& server_;
};

// For a client: the requests that ask these.
std::vector<std::string> RequestFor(const ReportQuery& query);
std::vector<std::string> RequestFor(const ReceiptQuery& query);

}  // namespace gputally
