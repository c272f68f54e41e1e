#pragma once

#include <functional>

#include "config/settings.h"
#include "record/board.h"
#include "record/event_list.h"
#include "record/job_list.h"
#include "record/receipt.h"
#include "record/report.h"

namespace gputally {

// Where a command gets its answers about the past: a daemon or a store. The methods throw
// UsageError for a wrong query, and std::runtime_error for a failure.
class RecordSource {
 public:
  virtual ~RecordSource() = default;

  virtual Report Find(const ReportQuery& query) = 0;
  virtual ReceiptAnswer Find(const ReceiptQuery& query) = 0;
  virtual JobList Find(const JobListQuery& query) = 0;
  virtual EventList Find(const EventListQuery& query) = 0;
  virtual BoardList Find(const BoardListQuery& query) = 0;
};

struct RecordLocation {
  Settings settings;
  bool store_is_named = false;  // Whether --state.directory was on the command line.
};

// What this process's user may see of an answer that no daemon has made.
Audience LocalAudience(const Settings& settings);

// Calls `use` with the store, if that is named. Otherwise it calls it with the daemon, and then
// with the store if no daemon runs.
void UseRecord(const RecordLocation& location, const std::function<void(RecordSource&)>& use);

template <typename Query>
auto FindInRecord(const RecordLocation& location, const Query& query) {
  decltype(std::declval<RecordSource&>().Find(query)) answer;
  UseRecord(location, [&](RecordSource& source) { answer = source.Find(query); });
  return answer;
}

}  // namespace gputally
