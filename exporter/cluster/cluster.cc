#include "cluster/cluster.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <stdexcept>
#include <utility>

#include "base/host_list.h"
#include "base/text.h"
#include "base/usage_error.h"
#include "cluster/fetch.h"
#include "control/record_service.h"
#include "loop/now.h"

namespace gputally {
namespace {

constexpr Duration kQuickTimeout = std::chrono::seconds(5);
constexpr Duration kSlowTimeout = std::chrono::seconds(40);
// For all nodes together.
constexpr int kMaxJobsListed = 200'000;
constexpr size_t kMaxReceiptItems = 10'000;
constexpr char kNotCurrent[] = "the latest usage is missing: its disk has not taken it yet";

std::string UrlOf(std::string entry, const std::string& scheme) {
  if (entry.find("://") == std::string::npos) entry = scheme + "://" + entry;
  const bool has_port = entry.rfind(':') > entry.find("://") && !entry.ends_with(']');
  return entry + (has_port ? "" : kDefaultPort);
}

std::string PathOf(const std::vector<std::string>& words) {
  std::string path = "/api/v1/" + words.front();
  char separator = '?';
  for (const std::string& word : words | std::views::drop(1)) {
    const size_t equals = std::min(word.find('='), word.size() - 1) + 1;
    path += std::exchange(separator, '&') + word.substr(0, equals) +
            PercentEncoded(word.substr(equals));
  }
  return path;
}

std::string WhyNot(const Fetched& answer) {
  if (answer.status == 0) return "no answer: " + Printable(answer.body);
  if (answer.status == 404) return "its gputally is too old to be asked, or it is not gputally";
  if (answer.status == 401) return "it wants a password; see cluster.http_config_file";
  if (!answer.body.starts_with('{'))
    return fmt::format("it answered {}: {}", answer.status, Printable(Trim(answer.body), 100));
  return Printable(answer.Json().at("error").get<std::string>(), 300);
}

template <typename T>
T Decoded(const JsonKeys::Json& json) {
  T value;
  DecodeJson(json, value);
  return value;
}

ReceiptAnswer ReceiptIn(const JsonKeys::Json& json) {
  auto answer = Decoded<ReceiptAnswer>(json);
  // Findings compare each with each.
  if (answer.receipt && answer.receipt->events.size() + answer.receipt->weaknesses.size() +
                                answer.receipt->gpus.size() >
                            kMaxReceiptItems)
    throw std::runtime_error("it is too long");
  return answer;
}

// A record is on two nodes when a store was cloned or restored to another. The node on which it ran
// on keeps it. Gives, for each other node, the first of its records that is its own.
std::map<std::string, std::string> FirstOwnRecords(const FromNodes<Report>& parts) {
  const auto follows_a_copy = [](const Report::Record& record) {
    return record.cause == "copied" || record.cause == "restore" || record.cause == "new_machine";
  };
  // With fewer such records after it, a node is nearer to where it was made.
  std::map<std::string, std::pair<ptrdiff_t, const std::string*>> keepers;
  for (const auto& [node, report] : parts) {
    for (auto record = report.records.begin(); record != report.records.end(); ++record) {
      const ptrdiff_t copies =
          std::count_if(std::next(record), report.records.end(), follows_a_copy);
      auto& keeper = keepers.try_emplace(record->id, copies, &node).first->second;
      if (copies < keeper.first) keeper = {copies, &node};
    }
  }
  std::map<std::string, std::string> first_own;
  for (const auto& [node, report] : parts) {
    for (size_t i = 0; i + 1 < report.records.size(); ++i) {
      if (keepers.at(report.records[i].id).second != &node)
        first_own[node] = report.records[i + 1].id;
    }
  }
  return first_own;
}

}  // namespace

Cluster::Cluster(Settings::Cluster settings, std::optional<Duration> timeout)
    : settings_(std::move(settings)),
      timeout_(timeout),
      config_(LoadHttpConfig(settings_.http_config_file)) {
  if (!settings_.is_configured())
    throw UsageError(
        "no cluster is configured; give --nodes, or set cluster.nodes or cluster.prometheus");
  if (!settings_.prometheus.empty())
    prometheus_.emplace(settings_.prometheus, config_, timeout.value_or(kSlowTimeout), lacks_);
}

const std::vector<Cluster::Target>& Cluster::Targets() {
  if (!targets_.empty() || !unreachable_.empty()) return targets_;
  const std::vector<std::string> entries =
      settings_.nodes.empty() ? prometheus_->Targets(WallNow()) : ExpandHosts(settings_.nodes);
  if (entries.empty())
    throw std::runtime_error(settings_.nodes.empty()
                                 ? "Prometheus scrapes no GPU node that runs gputally"
                                 : "the list of nodes is empty");
  if (entries.size() > kMaxHosts)
    throw std::runtime_error(fmt::format("there are over {} nodes", kMaxHosts));
  std::set<std::string> names;
  for (const std::string& entry : entries) {
    if (!IsHostEntry(entry)) {
      unreachable_.push_back(NodeName(entry));
    } else if (names.insert(NodeName(entry)).second) {
      targets_.push_back({NodeName(entry), UrlOf(entry, config_.node_scheme)});
    }
  }
  return targets_;
}

std::vector<Cluster::Question> Cluster::ToAll(const std::vector<std::string>& words) {
  std::vector<Question> questions;
  for (const Target& target : Targets()) questions.push_back({&target, words});
  for (const std::string& node : unreachable_)
    lacks_.Add(node, "its label `instance` is no address; list the nodes in cluster.nodes");
  return questions;
}

template <typename T>
FromNodes<T> Cluster::Ask(const std::vector<Question>& questions, Duration timeout,
                          const std::function<T(const JsonKeys::Json&)>& read) {
  std::vector<Fetch> requests;
  requests.reserve(questions.size());
  for (const Question& question : questions)
    requests.push_back({question.target->url + PathOf(question.words)});
  struct Answer {
    std::string daemon, record;
    T value;
  };
  std::map<size_t, Answer> answers;
  FetchAll(requests, config_.nodes, timeout_.value_or(timeout), "nodes",
           [&](size_t index, const Fetched& answer) {
             const std::string& node = questions.at(index).target->name;
             try {
               if (answer.status == 403) return NoteWithheld(node);
               if (answer.status == 204) return;  // It has no GPUs.
               if (answer.status != 200) return lacks_.Add(node, WhyNot(answer));
               const JsonKeys::Json json = answer.Json();
               answers.try_emplace(index,
                                   Answer{json.value("daemon", ""), json.at("record"), read(json)});
               const bool has_no_gpus = json.contains("gpus") && json.at("gpus").empty();
               if (json.value("only_own", false) && !has_no_gpus) NoteWithheld(node);
             } catch (const std::exception&) {
               answers.erase(index);
               lacks_.Add(node, "its answer makes no sense");
             }
           });
  FromNodes<T> parts;
  std::set<std::string> daemons;
  std::map<std::string, const std::string*> nodes;  // By their records.
  for (auto& [index, answer] : answers) {
    const std::string& node = questions[index].target->name;
    // It may be listed under two names.
    if (!daemons.insert(answer.daemon + answer.record).second) continue;
    if (const auto [first, is_new] = nodes.try_emplace(answer.record, &node);
        !is_new && !answer.record.empty())
      lacks_.Add(node, fmt::format("its store is a copy of that of {}, and has not yet met its own "
                                   "GPUs, so usage may count twice",
                                   *first->second));
    parts.push_back({node, std::move(answer.value)});
  }
  return parts;
}

void Cluster::NoteWithheld(const std::string& node) {
  lacks_.Add(node,
             config_.unreadable.empty()
                 ? "names are withheld; add this machine to web.trusted there, or send its token"
                 : "names are withheld, and " + config_.unreadable);
}

FromNodes<Status> Cluster::Statuses() {
  return Ask<Status>(ToAll({"status"}), kQuickTimeout, Decoded<Status>);
}

FromNodes<BoardList> Cluster::Boards() {
  return Ask<BoardList>(ToAll({"boards"}), kQuickTimeout, [](const JsonKeys::Json& json) {
    auto list = Decoded<BoardList>(json);
    // Merging compares each item with each.
    for (const Board& board : list.boards) {
      if (board.faults.size() > Board::kMaxFaults ||
          board.kernel_lines.size() > Board::kMaxKernelLines)
        throw std::runtime_error("it is too long");
    }
    return list;
  });
}

FromNodes<Report> Cluster::Find(ReportQuery query) {
  query.for_merging = true;
  const auto read = [&](const JsonKeys::Json& json) {
    if (json.at("keys").size() > query.keys.size() + 1)
      throw std::runtime_error("it has other keys");
    Report report = ReportFrom(json);
    if (report.keys.size() < query.keys.size() ||
        !std::equal(query.keys.begin(), query.keys.end(), report.keys.begin()))
      throw std::runtime_error("it has other keys");
    return report;
  };
  FromNodes<Report> parts = Ask<Report>(ToAll(RequestFor(query)), kSlowTimeout, read);

  const std::map<std::string, std::string> first_own = FirstOwnRecords(parts);
  std::vector<Question> again;
  for (const Target& target : Targets()) {
    if (!first_own.contains(target.name)) continue;
    query.from_record = first_own.at(target.name);
    again.push_back({&target, RequestFor(query)});
  }
  if (!again.empty()) {
    std::erase_if(parts,
                  [&](const FromNode<Report>& part) { return first_own.contains(part.node); });
    for (FromNode<Report>& part : Ask<Report>(again, kSlowTimeout, read))
      parts.push_back(std::move(part));
  }

  for (const auto& [node, report] : parts) {
    if (report.missing_seconds > 0)
      lacks_.Add(node, fmt::format("up to {} may be missing; `gputally report` there says why",
                                   GpuTimeText(report.missing_seconds)));
    if (report.dropped_seconds > 0)
      lacks_.Add(node, "a part of the period has been dropped, for state.retain or state.max_size");
    if (!report.current) lacks_.Add(node, kNotCurrent);
  }
  return parts;
}

FromNodes<Receipt> Cluster::Find(const ReceiptQuery& query) {
  FromNodes<Receipt> parts;
  for (auto& [node, answer] :
       Ask<ReceiptAnswer>(ToAll(RequestFor(query)), kQuickTimeout, ReceiptIn)) {
    if (!answer.current) lacks_.Add(node, kNotCurrent);
    if (answer.receipt) parts.push_back({node, std::move(*answer.receipt)});
  }
  return parts;
}

FromNodes<JobList> Cluster::Find(JobListQuery query) {
  query.limit =
      std::min(query.limit, kMaxJobsListed / std::max(1, static_cast<int>(Targets().size())));
  FromNodes<JobList> parts = Ask<JobList>(ToAll(RequestFor(query)), kSlowTimeout, Decoded<JobList>);
  for (const auto& [node, list] : parts) {
    if (!list.current) lacks_.Add(node, kNotCurrent);
    if (list.has_more)
      lacks_.Add(
          node,
          fmt::format(
              "only its newest {} jobs are listed; ask for fewer with --user, --since or --until",
              query.limit));
  }
  return parts;
}

FromNodes<EventList> Cluster::Find(const EventListQuery& query) {
  FromNodes<EventList> parts =
      Ask<EventList>(ToAll(RequestFor(query)), kSlowTimeout, [](const JsonKeys::Json& json) {
        return EventList{Decoded<std::vector<ListedEvent>>(json.at("events")),
                         json.at("from_store")};
      });
  for (const auto& [node, list] : parts) {
    if (!list.from_store)
      lacks_.Add(node, "its store is off or unusable, so it has only the events since its start");
    if (list.Reaches(query.limit))
      lacks_.Add(
          node,
          fmt::format("only its newest {} events of a kind are listed; ask for fewer with --since",
                      query.limit));
  }
  return parts;
}

}  // namespace gputally
