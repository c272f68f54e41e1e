#include "cluster/month_bill.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>

#include "base/dates.h"
#include "base/text.h"
#include "model/accounting/month_totals.h"

namespace gputally {
namespace {

using Samples = QueryApi::Samples;
using Results = std::map<std::string, Samples>;

// The rules run hourly, and read this far back.
constexpr Duration kRuleWindow = std::chrono::hours(2);
constexpr Duration kRecentWindow = std::chrono::hours(3);
// So that a query stays within VictoriaMetrics' 16 KiB.
constexpr size_t kMaxDepartedRecords = 400;

constexpr std::string_view kLabelKeys[] = {"user", "account", "namespace", "model", kMigProfileKey};

std::optional<WallTime> TimeIn(const Samples& samples) {
  constexpr double kLatest = 1e11;
  if (samples.empty()) return std::nullopt;
  return FromUnixSeconds(std::clamp(samples.front().value, 0.0, kLatest));
}

class MonthQueries {
 public:
  MonthQueries(const QueryApi& prometheus, Month month, const Calendar& calendar, WallTime now,
               Lacks& lacks)
      : prometheus_(prometheus),
        month_(month),
        name_(MonthName(month)),
        period_{calendar.StartOf(month), calendar.EndOf(month)},
        // No node exports it for longer, wherever its time zone is.
        at_(std::min<WallTime>(now, calendar.EndOf(month + kEarlierMonths) - std::chrono::days(2))),
        lacks_(lacks) {}

  MonthBill Ask(const std::vector<std::string>& keys) {
    const std::string since =
        fmt::format("min(min_over_time(gputally:month_rules_since_timestamp_seconds[{}]))",
                    Range(kRecentWindow));
    rules_since_ = TimeIn(prometheus_.Ask({{"since", since}}, at_).at("since"));
    window_ = RulesCoverIt() ? Range(kRecentWindow) : WholeRange();

    Results evidence = prometheus_.Ask(EvidenceQueries(), at_);
    if (const auto start = TimeIn(evidence["first start"])) period_.from = *start;
    if (const auto end = TimeIn(evidence["end"])) period_.to = *end;
    JudgeRecords(evidence);
    JudgeNodes(evidence);
    JudgeCoverage(evidence);
    return {ReportOf(keys), period_};
  }

 private:
  static std::string Range(Duration length) {
    return fmt::format("{}s", std::chrono::ceil<std::chrono::seconds>(length).count());
  }
  std::string WholeRange() const {
    return Range(std::max<Duration>(at_ - period_.from, kRecentWindow));
  }
  bool RulesCoverIt() const { return rules_since_ && *rules_since_ <= period_.from + kRuleWindow; }

  // Over the window: what the nodes exported of the month, or what a rule has kept of that.
  std::string Seen(std::string_view metric, std::string_view which = "max") const {
    return fmt::format(
        R"({1}_over_time(gputally_month_{0}{{month="{2}"}}[{3}]) or {1}_over_time(month:gputally_{0}:{1}{{month="{2}"}}[{3}]))",
        metric, which, name_, window_);
  }

  std::map<std::string, std::string> EvidenceQueries() const {
    constexpr std::string_view kStart = "start_timestamp_seconds";
    const std::string has_gpus =
        fmt::format("max_over_time(instance:gputally_has_gpus_timestamp_seconds:max[{}])", window_);
    const std::string has_totals = fmt::format(
        "max_over_time(instance:gputally_has_totals_timestamp_seconds:max[{}])", window_);
    std::map<std::string, std::string> queries = {
        {"first start", fmt::format("min({})", Seen(kStart, "min"))},
        {"last start", fmt::format("max({})", Seen(kStart))},
        {"end", fmt::format(R"(min(gputally_month_start_timestamp_seconds{{month="{}"}}))",
                            MonthName(month_ + std::chrono::months(1)))},
        {"states", fmt::format("topk by (record) (1, {})", Seen("state_timestamp_seconds"))},
        {"live",
         fmt::format(
             R"(topk by (record) (1, gputally_month_state_timestamp_seconds{{month="{}"}}))",
             name_)},
        {"pending",
         fmt::format(R"(max by (record) (gputally_month_pending_seconds{{month="{}"}}))", name_)},
        {"missing", fmt::format("max by (record) ({})", Seen("missing_seconds"))},
        {"withheld",
         "group by (instance) (gputally_names_withheld == 1 and on (instance) gputally_gpu_up)"},
        {"without totals",
         fmt::format(
             R"(group by (instance) (max_over_time(gputally_driver_gpus[{0}]) > 0 or {1} >= {3:.0f}) )"
             R"(unless on (instance) (max_over_time(gputally_month_start_timestamp_seconds{{month="{4}"}}[{0}]) or {2} >= {1}))",
             window_, has_gpus, has_totals, UnixSeconds(period_.from), name_)}};
    if (RulesCoverIt()) return queries;
    queries["first seen"] = fmt::format(
        R"(min(min_over_time(gputally_month_state_timestamp_seconds{{month="{}"}}[{}])))", name_,
        window_);
    // Releases without totals have this too, and a node of theirs that left is "without totals".
    queries["at the start"] = fmt::format(
        "count(count_over_time(gputally_driver_gpus[{}] offset {}))", Range(kRuleWindow),
        Range(std::max<Duration>(at_ - period_.from - kRuleWindow, std::chrono::seconds(1))));
    // Any other record follows an earlier one.
    queries["first record"] = fmt::format(
        R"(min(min_over_time(gputally_record_start_timestamp_seconds{{cause="new_store"}}[{0}]) or )"
        R"(0 * min_over_time(gputally_record_start_timestamp_seconds{{cause!="new_store"}}[{0}])))",
        window_);
    return queries;
  }

  void JudgeRecords(Results& evidence) {
    std::map<std::string, const QueryApi::Sample*> live;
    for (const QueryApi::Sample& sample : evidence["live"]) live[sample.Label("record")] = &sample;
    std::map<std::string, double> pending;
    for (const QueryApi::Sample& sample : evidence["pending"])
      pending[sample.Label("record")] = sample.value;

    std::map<std::string, std::string> nodes;
    std::ranges::sort(evidence["states"], std::greater(), &QueryApi::Sample::value);
    for (const QueryApi::Sample& last : evidence["states"]) {
      const std::string record = last.Label("record");
      const bool is_live = live.contains(record);
      const QueryApi::Sample& sample = is_live ? *live[record] : last;
      const std::string instance =
          sample.Label("instance").empty() ? sample.Label("node") : sample.Label("instance");
      const std::string& node = nodes[record] =
          instance.empty() ? "record " + Printable(record) : NodeName(instance);
      const std::string state = sample.Label("state");
      if (is_live && state == "pending") {
        lacks_.Add(node,
                   fmt::format("{} are pending; try again later", GpuTimeText(pending[record])));
      } else if (is_live && state == "held" && at_ >= period_.to) {
        lacks_.Add(node, "its jobs are not yet billed to the month's end; try again later");
      } else if (!is_live && state != "settled") {
        lacks_.Add(node, fmt::format("it was last seen at {}, while {}",
                                     FormatLocalTime(*TimeIn({sample})),
                                     state == "held" ? "a GPU was held" : "time was pending"));
      }
      const bool is_id = record.find_first_not_of("0123456789abcdef") == std::string::npos;
      if (!is_live && is_id && departed_.size() < kMaxDepartedRecords) departed_.push_back(record);
    }
    for (const QueryApi::Sample& sample : evidence["missing"]) {
      const std::string record = sample.Label("record");
      lacks_.Add(nodes.contains(record) ? nodes[record] : "record " + Printable(record),
                 fmt::format("up to {} may be missing; `gputally report` there says why",
                             GpuTimeText(sample.value)));
    }
  }

  void JudgeNodes(Results& evidence) {
    std::set<std::string> withheld;
    for (const QueryApi::Sample& sample : evidence["withheld"]) {
      withheld.insert(sample.Label("instance"));
      lacks_.Add(NodeName(sample.Label("instance")),
                 "names are withheld from Prometheus; add it to web.trusted there");
    }
    for (const QueryApi::Sample& sample : evidence["without totals"]) {
      if (withheld.contains(sample.Label("instance"))) continue;
      lacks_.Add(NodeName(sample.Label("instance")),
                 "it has GPUs, but gave no month totals: its gputally is too old, keeps no usage, "
                 "or withheld names");
    }
    const std::optional<WallTime> last_start = TimeIn(evidence["last start"]);
    if (last_start && *last_start != period_.from) {
      lacks_.Add("", fmt::format("the month begins at {} on some nodes and at {} on others; give "
                                 "all the same billing.time_zone",
                                 FormatRfc3339(period_.from), FormatRfc3339(*last_start)));
    }
  }

  void JudgeCoverage(Results& evidence) {
    if (evidence["states"].empty()) return lacks_.Add("", "Prometheus has no totals for " + name_);
    if (RulesCoverIt() || !evidence["at the start"].empty()) return;
    const WallTime covered =
        std::min(TimeIn(evidence["first seen"]).value_or(at_), rules_since_.value_or(at_));
    // A cluster that is no older than Prometheus's data has no past to lack.
    const bool is_older =
        TimeIn(evidence["first record"]).value_or(WallTime()) < covered - kRuleWindow;
    if (covered > period_.from + kRuleWindow && is_older) {
      lacks_.Add("", fmt::format("Prometheus's data and gputally's recording rules reach back only "
                                 "to {}, so a node that left before then is lacking",
                                 FormatLocalTime(covered)));
    }
  }

  // `more` are further matchers, each after a comma.
  std::string Versions(std::string_view metric, std::string_view more) const {
    std::vector<std::string> parts;
    // A rule misses the last hour of a node that left while Prometheus was down.
    if (RulesCoverIt() && !departed_.empty()) {
      parts.push_back(
          fmt::format(R"(max_over_time(gputally_month_{}_total{{month="{}",record=~"{}"{}}}[{}]))",
                      metric, name_, Join(departed_, "|"), more, WholeRange()));
    }
    parts.push_back(fmt::format(R"(max_over_time(gputally_month_{}_total{{month="{}"{}}}[{}]))",
                                metric, name_, more, window_));
    parts.push_back(fmt::format(R"(max_over_time(month:gputally_{}:max{{month="{}"{}}}[{}]))",
                                metric, name_, more, window_));
    return Join(parts, " or ");
  }

  // A line whose name was erased gets a slight lead, so that the name stays away.
  std::string Totals(std::string_view metric) const {
    return fmt::format("topk by (record, line) (1, ({}) * (1 + 1e-12) or {})",
                       Versions(metric, R"(,user="",namespace="")"), Versions(metric, ""));
  }

  Report ReportOf(std::vector<std::string> keys) const {
    if (std::ranges::count(keys, kMigProfileKey) == 0) keys.emplace_back(kMigProfileKey);
    const std::string by = Join(keys, ", ");
    Results totals = prometheus_.Ask(
        {{"held", fmt::format("sum by ({}) ({})", by, Totals("held_seconds"))},
         {"busy", fmt::format("sum by ({}) ({})", by, Totals("busy_seconds"))},
         {"energy",
          fmt::format(R"(sum by ({}, idle) (label_replace({}, "idle", "1", "line", ".*idle")))", by,
                      Totals("energy_joules"))}},
        at_);
    const auto first_label = std::ranges::find_if(keys, [](const std::string& key) {
      return std::ranges::count(kOwnerLabels, key, &OwnerLabel::name) > 0;
    });
    Report report{.keys = keys, .counts_jobs = false};
    for (const auto& [name, part] : {std::pair("held", &Amounts::held),
                                     {"busy", &Amounts::busy},
                                     {"energy", &Amounts::joules}}) {
      for (const QueryApi::Sample& sample : totals[name]) {
        Report::Row& row = report.rows.emplace_back();
        for (const std::string& key : keys) row.values.push_back(sample.Label(key));
        if (!sample.Label("idle").empty() && first_label != keys.end())
          row.values[first_label - keys.begin()] = kIdleOwner;
        row.amounts.*part = std::round(sample.value * 1e6) / 1e6;  // Without that lead.
      }
    }
    return report;
  }

  const QueryApi& prometheus_;
  Month month_;
  std::string name_;
  Interval period_;
  WallTime at_;
  Lacks& lacks_;
  std::optional<WallTime> rules_since_;
  std::string window_;                 // How far back samples are read.
  std::vector<std::string> departed_;  // The records that are no longer scraped, latest first.
};

}  // namespace

bool MonthTotalsHave(const std::vector<std::string>& keys) {
  return std::ranges::all_of(keys, [](const std::string& key) {
    return key == "month" || std::ranges::count(kLabelKeys, key) > 0;
  });
}

MonthBill AskForMonth(const QueryApi& prometheus, Month month, const std::vector<std::string>& keys,
                      const Calendar& calendar, WallTime now, Lacks& lacks) {
  return MonthQueries(prometheus, month, calendar, now, lacks).Ask(keys);
}

}  // namespace gputally
