#include <fmt/format.h>
#include <gmock/gmock.h>
#include <yaml-cpp/yaml.h>

#include <cmath>
#include <filesystem>
#include <set>

#include "demo/program/simulation.h"
#include "e2e/harness/daemon.h"
#include "monitoring/plant.h"
#include "support/prometheus.h"

namespace gputally {
namespace {

using testing::IsEmpty;
using Variables = std::map<std::string, std::string>;

// JSON is YAML.
std::vector<YAML::Node> Dashboards() {
  std::vector<YAML::Node> dashboards;
  for (const auto& entry :
       std::filesystem::directory_iterator(GPUTALLY_SOURCE_DIR "/packaging/grafana")) {
    if (entry.path().extension() == ".json") dashboards.push_back(YAML::LoadFile(entry.path()));
  }
  return dashboards;
}

std::string Text(const YAML::Node& node) { return node.as<std::string>(""); }

// Each word that follows `prefix`.
std::vector<std::string> WordsAfter(const std::string& text, std::string_view prefix) {
  std::vector<std::string> words;
  for (size_t at = 0; (at = text.find(prefix, at)) != std::string::npos;) {
    at += prefix.size();
    const size_t end = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_", at);
    words.push_back(text.substr(at, end - at));
  }
  return words;
}

// Throws std::out_of_range on a variable that is not defined.
std::string Expand(std::string text, const Variables& variables) {
  for (const std::string& name : WordsAfter(text, "$")) {
    text.replace(text.find("$" + name), name.size() + 1, variables.at(name));
  }
  return text;
}

// Runs a dashboard's queries as Grafana would when it opens, and lists what is wrong.
class Viewer {
 public:
  Viewer(const Prometheus& prometheus, const YAML::Node& dashboard) : prometheus_(&prometheus) {
    for (const auto& variable : dashboard["templating"]["list"]) {
      if (Text(variable["type"]) == "query") Resolve(variable);
    }
    for (const auto& panel : dashboard["panels"]) {
      for (const auto& target : panel["targets"]) Draw(panel, target);
    }
  }

  const std::vector<std::string>& problems() const { return problems_; }

 private:
  // The query is label_values(SELECTOR, LABEL).
  void Resolve(const YAML::Node& variable) {
    const std::string query = Expand(Text(variable["query"]), variables_);
    const size_t open = query.find('(') + 1;
    const size_t comma = query.rfind(", ");
    const std::string label = query.substr(comma + 2, query.size() - comma - 3);
    std::set<std::string> values;
    for (const ScrapedSeries& series : prometheus_->Query(query.substr(open, comma - open))) {
      values.insert(series.Label(label));
    }
    values.erase("");
    if (values.empty()) problems_.push_back("no values: " + query);
    // One that takes a single value is sorted in descending order, and starts at its first.
    if (!variable["multi"].as<bool>(false) && !values.empty()) values = {*values.rbegin()};
    variables_[Text(variable["name"])] =
        variable["allValue"].as<std::string>(fmt::to_string(fmt::join(values, "|")));
  }

  void Draw(const YAML::Node& panel, const YAML::Node& target) {
    const std::string query = Expand(Text(target["expr"]), variables_);
    const auto complain = [&](const std::string& problem) {
      problems_.push_back(fmt::format("{}: {}: {}", Text(panel["title"]), problem, query));
    };
    const std::vector<ScrapedSeries> found = prometheus_->Query(query);
    if (found.empty()) complain("no data");
    if (Text(panel["type"]) == "stat" && found.size() > 1) complain("several values");
    std::set<std::string> legends;
    for (const ScrapedSeries& series : found) {
      if (!std::isfinite(series.value)) complain("not a number");
      std::string legend;
      for (const std::string& label : WordsAfter(Text(target["legendFormat"]), "{{")) {
        if (series.Label(label).empty()) complain("the legend lacks " + label);
        legend += series.Label(label) + " ";
      }
      if (Text(panel["type"]) != "table") {
        if (!legends.insert(legend).second) complain("two series have one legend");
        continue;
      }
      for (const auto& [label, value] : series.labels) {
        if (!panel["transformations"][1]["options"]["renameByName"][label]) {
          complain("no column title for " + label);
        }
      }
    }
  }

  const Prometheus* prometheus_;
  Variables variables_ = {{"__range", "1h"}, {"__rate_interval", "1m"}};
  std::vector<std::string> problems_;
};

TEST(Dashboards, EveryQueryFindsDataFromTheRealExporter) {
  REQUIRE_PROMETHEUS();
  FakeNode node({.gpus = Simulation::kGpus + 1});
  Simulation simulation(node);
  FakeGpu& partitioned = node.gpu(Simulation::kGpus);
  partitioned.AddInstance(1, "1g.10gb", 10 * kGiB);
  node.AddProcess({.pid = 100});
  partitioned.AddProcess({.pid = 100, .instance = 1});
  const Daemon daemon(node, {.settings = {{"collect.interval", "500ms"},
                                          {"owners.job_map_dir", node.files() / "jobs"}}});
  ASSERT_TRUE(Eventually([&] { return node.gpu(0).EventRegistrations() > 0; }));
  node.gpu(0).RaiseXid(48);
  ASSERT_EQ(PlantTestResult(daemon, 1, "weak"), "ok");
  const Prometheus prometheus({.ports = {daemon.port()}, .interval = "1s"});

  const std::vector<YAML::Node> dashboards = Dashboards();
  ASSERT_EQ(dashboards.size(), 3);
  uint64_t capped_nanoseconds = 0;
  for (const YAML::Node& dashboard : dashboards) {
    std::vector<std::string> problems;
    EXPECT_TRUE(Eventually([&] {
      node.gpu(0).SetField(nvml::kFieldSwPowerCapTime, capped_nanoseconds += 1'000'000);
      problems = Viewer(prometheus, dashboard).problems();
      return problems.empty();
    })) << Text(dashboard["title"]);
    EXPECT_THAT(problems, IsEmpty());
  }
}

TEST(Dashboards, EachSaysThatOneOfTwoNodesWithholdsNames) {
  REQUIRE_PROMETHEUS();
  const FakeNode open_node;
  const FakeNode closed_node;
  const Daemon trusting(open_node);
  const Daemon withholding(closed_node, {.settings = {{"web.trusted", "192.0.2.1"}}});
  const Prometheus prometheus({.ports = {trusting.port(), withholding.port()}, .interval = "1s"});
  ASSERT_TRUE(Eventually([&] { return prometheus.Value("count(gputally_names_withheld)") == 2; }));

  const Variables variables = {{"__range", "1h"},
                               {"job", "gputally"},
                               {"instance", fmt::format("127.0.0.1:{}", withholding.port())}};
  int notices = 0;
  for (const YAML::Node& dashboard : Dashboards()) {
    for (const auto& panel : dashboard["panels"]) {
      if (Text(panel["title"]) != "Names") continue;
      ++notices;
      const std::string query = Expand(Text(panel["targets"][0]["expr"]), variables);
      EXPECT_TRUE(Eventually([&] { return prometheus.Value(query) == 1; })) << query;
    }
  }
  EXPECT_EQ(notices, 3);
}

// usage_dashboard.yml is a promtool test that has a panel's title in place of each query.
TEST(Dashboards, TheBillIsExactAndSaysWhatItMayLack) {
  REQUIRE_PROMETHEUS();
  const Variables variables = {{"month", "2026-11"}, {"user", ".*"}, {"namespace", ".*"}};
  const YAML::Node dashboard = YAML::LoadFile(GPUTALLY_SOURCE_DIR "/packaging/grafana/usage.json");
  std::map<std::string, std::string> queries;
  for (const auto& panel : dashboard["panels"]) {
    if (panel["targets"]) queries[Text(panel["title"])] = Text(panel["targets"][0]["expr"]);
  }
  YAML::Node file = YAML::LoadFile(GPUTALLY_SOURCE_DIR "/tests/monitoring/usage_dashboard.yml");
  file["rule_files"].push_back(
      std::string(GPUTALLY_SOURCE_DIR "/packaging/prometheus/recording.yml"));
  for (auto test : file["tests"]) {
    for (auto check : test["promql_expr_test"]) {
      check["expr"] = Expand(queries.at(Text(check["expr"])), variables);
    }
  }
  const TempDir files;
  const Outcome outcome = Promtool({"test", "rules", files.Write("usage.yml", YAML::Dump(file))});
  EXPECT_EQ(outcome.status, 0) << outcome;
}

TEST(Dashboards, EveryPanelIsDescribedFitsTheGridAndFollowsTheDataSource) {
  for (const YAML::Node& dashboard : Dashboards()) {
    for (const auto& panel : dashboard["panels"]) {
      if (Text(panel["type"]) == "row") continue;
      SCOPED_TRACE(Text(panel["title"]));
      EXPECT_NE(Text(panel["description"]), "");
      EXPECT_GT(panel["targets"].size(), 0);
      EXPECT_EQ(Text(panel["datasource"]["uid"]), "${datasource}");
      EXPECT_LE(panel["gridPos"]["x"].as<int>() + panel["gridPos"]["w"].as<int>(), 24);
    }
  }
}

}  // namespace
}  // namespace gputally
