#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cluster/http_config.h"
#include "cluster/lacks.h"
#include "cluster/prometheus.h"
#include "config/settings.h"
#include "record/event_list.h"
#include "record/from_node.h"
#include "record/job_list.h"
#include "record/receipt.h"
#include "record/report.h"
#include "record/status.h"

namespace gputally {

// Asks all nodes at once, over /api/v1. Each answer is of the nodes that gave one, and `lacks`
// tells of the rest. The methods throw std::runtime_error if the nodes cannot even be listed.
class Cluster {
 public:
  // With no timeout, each kind of question has its own. Throws UsageError.
  Cluster(Settings::Cluster settings, std::optional<Duration> timeout);
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;

  FromNodes<Status> Statuses();
  // No usage is in two of them, though a store was copied to another node.
  FromNodes<Report> Find(ReportQuery query);
  FromNodes<Receipt> Find(const ReceiptQuery& query);
  FromNodes<JobList> Find(JobListQuery query);
  FromNodes<EventList> Find(const EventListQuery& query);
  FromNodes<BoardList> Boards();

  // Null unless cluster.prometheus is set.
  const QueryApi* prometheus() const { return prometheus_ ? &*prometheus_ : nullptr; }

  Lacks& lacks() { return lacks_; }

 private:
  struct Target {
    std::string name;
    std::string url;
  };
  struct Question {
    const Target* target;
    std::vector<std::string> words;  // As the control socket takes them.
  };

  const std::vector<Target>& Targets();
  std::vector<Question> ToAll(const std::vector<std::string>& words);
  // `read` throws for JSON that is not what it should be.
  template <typename T>
  FromNodes<T> Ask(const std::vector<Question>& questions, Duration timeout,
                   const std::function<T(const JsonKeys::Json&)>& read);
  void NoteWithheld(const std::string& node);

  Settings::Cluster settings_;
  std::optional<Duration> timeout_;
  HttpConfig config_;
  Lacks lacks_;
  std::optional<QueryApi> prometheus_;
  std::vector<Target> targets_;
  std::vector<std::string> unreachable_;  // Nodes whose address is not known.
};

}  // namespace gputally
