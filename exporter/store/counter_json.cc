#include "store/counter_json.h"

#include <sys/stat.h>
#include <unistd.h>

#include <ctime>
#include <nlohmann/json.hpp>

#include "base/gzip.h"
#include "base/log.h"
#include "base/text.h"
#include "record/json.h"

namespace gputally {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;
constexpr time_t kMaxAgeSeconds = 900;

Json ToJson(const Charge& charge) {
  return {{"held_seconds", charge.held},
          {"busy_seconds", charge.busy},
          {"energy_joules", charge.joules}};
}

Json ToJson(Time time) { return std::chrono::floor<Duration>(time.time_since_epoch()).count(); }

std::optional<Time> SteadyTimeFrom(const Json& json) {
  return json.is_null() ? std::nullopt : std::optional(Time(Duration(json.get<int64_t>())));
}

Charge ChargeFrom(const Json& json) {
  return {.busy = json.at("busy_seconds"),
          .held = json.at("held_seconds"),
          .joules = json.at("energy_joules")};
}

}  // namespace

std::string EncodeCounters(const Ledger::Books& books, const std::string& boot_id) {
  Json all = Json::array();
  for (const auto& [uuid, accounts] : books) {
    for (const auto& [tenant, account] : accounts) {
      all.push_back({{"uuid", uuid},
                     {"instance", tenant.instance},
                     {"owner", LabelsOf(tenant.owner)},
                     {"total", ToJson(account.total)},
                     {"opening", ToJson(account.opening)},
                     {"shown_from_monotonic_us", ToJson(account.shown_from)},
                     {"came_monotonic_us", account.came ? ToJson(*account.came) : Json()},
                     {"idle_seconds", account.idle_seconds},
                     {"has_busy", account.has_busy},
                     {"has_energy", account.has_energy}});
    }
  }
  const Json json = {{"version", kFormatVersion}, {"boot_id", boot_id}, {"accounts", all}};
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string CounterFileIn(const std::string& directory) { return directory + "/counters.json.gz"; }

Ledger::Books LoadCounters(const std::string& directory, const std::string& boot_id) {
  const std::string path = CounterFileIn(directory);
  // A daemon that could not write or remove the file, or never opened the store, has served more.
  struct stat status{};
  const bool is_current = stat(path.c_str(), &status) == 0 &&
                          std::time(nullptr) - status.st_mtime <= kMaxAgeSeconds &&
                          access(directory.c_str(), W_OK) == 0;
  const std::optional<std::string> text = ReadGzipFile(path);
  // A power cut can leave it empty or torn.
  if (!is_current || !text || text->empty()) return {};
  try {
    const Json json = Json::parse(*text);
    if (json.at("version") != kFormatVersion || json.at("boot_id") != boot_id) return {};
    Ledger::Books books;
    for (const Json& each : json.at("accounts")) {
      Ledger::Account& account =
          books[each.at("uuid")][{each.at("instance"), OwnerFrom(each.at("owner"))}];
      account = {.total = ChargeFrom(each.at("total")),
                 .has_busy = each.at("has_busy"),
                 .has_energy = each.at("has_energy"),
                 .came = SteadyTimeFrom(each.at("came_monotonic_us")),
                 .shown_from = SteadyTimeFrom(each.at("shown_from_monotonic_us")).value_or(Time()),
                 .opening = ChargeFrom(each.at("opening"))};
      account.idle_seconds = each.value("idle_seconds", 0.0);  // Release 0.2.0 has none.
    }
    return books;
  } catch (const Json::exception& error) {
    log::Warning("{} is damaged ({}); the owners' counters start afresh", path,
                 Printable(error.what()));
    return {};
  }
}

}  // namespace gputally
