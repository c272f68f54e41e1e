#include "cluster/prometheus.h"

#include <fmt/core.h>

#include <cmath>
#include <set>
#include <stdexcept>

#include "base/text.h"
#include "cluster/fetch.h"
#include "config/settings.h"

namespace gputally {
namespace {

QueryApi::Samples SamplesIn(const Fetched& answer, Lacks& lacks) {
  if (answer.status == 0) throw std::runtime_error(answer.body);
  if (!Trim(answer.body).starts_with('{'))
    throw std::runtime_error(fmt::format("HTTP status {}: {}", answer.status, Trim(answer.body)));
  const JsonKeys::Json json = answer.Json();
  if (answer.status != 200)
    throw std::runtime_error(json.value("error", fmt::format("HTTP status {}", answer.status)));
  for (const JsonKeys::Json& warning : json.value("warnings", JsonKeys::Json::array()))
    lacks.Add("", "Prometheus warns: " + Printable(warning.get<std::string>()));
  if (json.value("isPartial", false)) lacks.Add("", "Prometheus calls its answer partial");

  QueryApi::Samples samples;
  for (const JsonKeys::Json& series : json.at("data").at("result")) {
    const double value =
        ParseNumber<double>(series.at("value").at(1).get<std::string>()).value_or(NAN);
    if (!(std::abs(value) < 1e18))
      throw std::runtime_error("it gave a value that is no number, or is out of range");
    samples.push_back({series.at("metric").get<std::map<std::string, std::string>>(), value});
  }
  return samples;
}

}  // namespace

std::map<std::string, QueryApi::Samples> QueryApi::Ask(
    const std::map<std::string, std::string>& queries, WallTime at) const {
  const std::string url = url_.substr(0, url_.find_last_not_of('/') + 1) + "/api/v1/query";
  std::vector<Fetch> requests;
  std::vector<std::string> names;
  for (const auto& [name, query] : queries) {
    requests.push_back(
        {url, fmt::format("time={:.3f}&query={}", UnixSeconds(at), PercentEncoded(query))});
    names.push_back(name);
  }
  std::map<std::string, Samples> results;
  FetchAll(requests, config_.prometheus, timeout_, "answers of Prometheus",
           [&](size_t index, const Fetched& answer) {
             try {
               results[names.at(index)] = SamplesIn(answer, lacks_);
             } catch (const std::exception& error) {
               throw std::runtime_error(fmt::format(
                   "cannot ask Prometheus at {}: {}{}", url_, Printable(error.what(), 300),
                   config_.unreadable.empty() ? "" : "; " + config_.unreadable));
             }
           });
  return results;
}

std::vector<std::string> QueryApi::Targets(WallTime at) const {
  // A target that has long been down shows no gputally, so it counts if others of its job do.
  constexpr char kQuery[] = R"(group by (instance) (
  (gputally_build_info or (up == 0 and on (job) last_over_time(gputally_build_info[15m])))
  unless on (instance) (last_over_time(gputally_pci_gpus[15m]) == 0 unless on (instance) last_over_time(gputally_gpu_up[15m]))))";
  std::set<std::string> instances;
  const Samples samples = Ask({{"targets", kQuery}}, at).at("targets");
  for (const Sample& sample : samples) instances.insert(sample.Label("instance"));
  return {instances.begin(), instances.end()};
}

std::string NodeName(std::string_view entry) {
  if (const size_t scheme = entry.find("://"); scheme != std::string_view::npos)
    entry.remove_prefix(scheme + 3);
  if (entry.ends_with(kDefaultPort)) entry.remove_suffix(std::string_view(kDefaultPort).size());
  return Printable(entry, 300);
}

}  // namespace gputally
