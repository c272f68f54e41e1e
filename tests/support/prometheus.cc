#include "support/prometheus.h"

#include <fmt/core.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "support/http_client.h"

namespace gputally {
namespace {

std::optional<std::string> Locate(const std::string& name) {
  std::string unpacked = GPUTALLY_DEPS_DIR "/prometheus/usr/bin/" + name;
  if (access(unpacked.c_str(), X_OK) == 0) return unpacked;
  return FindProgram(name);
}

std::string Config(const Prometheus::Options& options) {
  std::string config =
      fmt::format("global: {{scrape_interval: {0}, evaluation_interval: {0}}}\n", options.interval);
  config += "rule_files:\n";
  for (const std::string& file : options.rule_files) config += fmt::format("- '{}'\n", file);
  config += fmt::format("scrape_configs:\n- job_name: {}\n", options.job);
  for (std::string_view line : Split(options.job_config, "\n"))
    config += fmt::format("  {}\n", line);
  config += "  static_configs:\n  - targets:\n";
  for (const int port : options.ports) config += fmt::format("    - 127.0.0.1:{}\n", port);
  return config;
}

std::string DataDirectory(const TempDir& directory, const std::string& past) {
  std::string data = directory / "data";
  if (past.empty()) return data;
  const Outcome made =
      Promtool({"tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=2000h",
                directory.Write("past.txt", past + "# EOF\n"), data});
  if (made.status != 0) throw std::runtime_error("cannot backfill: " + made.out + made.err);
  return data;
}

int PortInLog(const std::string& log) {
  const std::string_view marker = "msg=\"Listening on\" address=127.0.0.1:";
  const size_t at = log.find(marker);
  if (at == std::string::npos) return 0;
  return static_cast<int>(std::strtol(log.c_str() + at + marker.size(), nullptr, 10));
}

double Number(const nlohmann::json& point) {
  return std::strtod(point.at(1).get<std::string>().c_str(), nullptr);
}

}  // namespace

bool HasPrometheus() { return Locate("prometheus") && Locate("promtool"); }

Outcome Promtool(const std::vector<std::string>& args, const std::string& input) {
  Command command{.args = {Locate("promtool").value_or("promtool")}, .input = input};
  command.args.insert(command.args.end(), args.begin(), args.end());
  return RunCommand(command);
}

Prometheus::Prometheus(const Options& options)
    : process_({.args = {Locate("prometheus").value_or("prometheus"),
                         "--config.file=" + directory_.Write("prometheus.yml", Config(options)),
                         "--storage.tsdb.path=" + DataDirectory(directory_, options.past),
                         "--web.listen-address=127.0.0.1:0"}}) {
  const auto ready = [&] {
    port_ = PortInLog(log());
    return port_ != 0 && HttpGet(port_, "/-/ready").status == 200;
  };
  if (!Eventually([&] { return !process_.Running() || ready(); }) || !process_.Running()) {
    throw std::runtime_error("Prometheus did not start:\n" + log());
  }
}

std::vector<ScrapedSeries> Prometheus::Query(const std::string& expression) const {
  const HttpReply reply = HttpGet(port_, "/api/v1/query?query=" + UrlEncode(expression));
  if (reply.status != 200) throw std::runtime_error(expression + ": " + reply.body);
  const nlohmann::json data = nlohmann::json::parse(reply.body).at("data");
  if (data.at("resultType") == "scalar") return {{.value = Number(data.at("result"))}};
  std::vector<ScrapedSeries> found;
  for (const nlohmann::json& entry : data.at("result")) {
    ScrapedSeries& series = found.emplace_back();
    series.labels = entry.at("metric").get<LabelSet>();
    series.name = series.Label("__name__");
    series.labels.erase("__name__");
    series.value = Number(entry.contains("value") ? entry["value"] : entry.at("values").back());
  }
  return found;
}

std::optional<double> Prometheus::Value(const std::string& expression) const {
  const std::vector<ScrapedSeries> found = Query(expression);
  if (found.size() != 1) return std::nullopt;
  return found[0].value;
}

std::string Prometheus::Targets() const { return HttpGet(port_, "/api/v1/targets").body; }

}  // namespace gputally
