#include "control/usage_service.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <utility>

#include "base/text.h"
#include "control/usage_json.h"
#include "loop/now.h"

namespace gputally {
namespace {

using std::chrono::seconds;

constexpr int64_t kMaxSeconds = int64_t{1} << 37U;  // Into the year 6325.

[[noreturn]] void Refuse(std::string_view word, std::string_view why) {
  throw std::runtime_error(fmt::format("'{}' {}", Printable(word, 80), why));
}

seconds SecondsIn(std::string_view word, std::string_view text) {
  const std::optional<int64_t> number = ParseNumber<int64_t>(text);
  if (!number || *number < -kMaxSeconds || *number > kMaxSeconds)
    Refuse(word, "needs a whole number of seconds");
  return seconds(*number);
}

std::map<Quarter, Quarters> OffsetsIn(std::string_view word, std::string_view text) {
  std::map<Quarter, Quarters> offsets;
  for (const std::string_view change : Split(text, ",")) {
    const std::vector<std::string_view> parts = Split(change, ":");
    if (parts.size() != 2) Refuse(word, "needs pairs of UNIX_SECONDS:OFFSET_SECONDS");
    offsets[Quarter(std::chrono::floor<Quarters>(SecondsIn(word, parts[0])))] =
        std::chrono::floor<Quarters>(SecondsIn(word, parts[1]));
  }
  return offsets;
}

// How long ago the GPU whose bills lag most was last billed.
double LagOf(const Node& node) {
  const Time now = Clock::now();
  Time billed = now;
  for (const Gpu& gpu : node.devices().gpus()) {
    if (gpu.up()) billed = std::min(billed, node.accounting().TotalsOf(gpu).billed_until);
  }
  return Seconds(now - billed);
}

}  // namespace

void UsageService::SendReport(const Caller& caller, Words words) {
  ReportQuery query{.until = Quarter(std::chrono::floor<Quarters>(seconds(kMaxSeconds)))};
  for (const std::string_view word : words) {
    const std::string_view value = word.substr(word.find('=') + 1);
    if (word.starts_with("since=")) {
      query.since = Quarter(std::chrono::floor<Quarters>(SecondsIn(word, value)));
    } else if (word.starts_with("until=")) {
      query.until = Quarter(std::chrono::ceil<Quarters>(SecondsIn(word, value)));
    } else if (word.starts_with("by=")) {
      for (const std::string_view key : Split(value, ",")) query.keys.emplace_back(key);
    } else if (word.starts_with("zone=")) {
      query.offsets = OffsetsIn(word, value);
    } else {
      Refuse(word, "is not an option of report");
    }
  }
  CheckReportKeys(query.keys);
  Answer(caller, [query](sqlite::Connection& database, bool is_current) {
    return ReportJson(SelectReport(database, query, WallNow()), is_current);
  });
}

void UsageService::SendReceipt(const Caller& caller, Words words) {
  const std::string_view word = words.front();
  const std::string value(word.substr(word.find('=') + 1));
  if (!word.starts_with("id=") && !word.starts_with("user="))
    Refuse(word, "is not an option of job");
  const ReceiptQuery query =
      word.starts_with("id=") ? ReceiptQuery{.id = value} : ReceiptQuery{.user = value};
  Answer(caller,
         [query, lag = LagOf(supervisor_.node())](sqlite::Connection& database, bool is_current) {
           return ReceiptReply(SelectReceipt(database, query), is_current, lag);
         });
}

void UsageService::Answer(const Caller& caller, Reading reading) {
  supervisor_.keeper().SaveIfChanged();
  supervisor_.usage().AfterSaving([this, caller, reading = std::move(reading)](bool saved) {
    const auto reply = std::make_shared<std::string>("ok ");
    supervisor_.usage().Read(
        [reading, reply, saved](sqlite::Connection& database) {
          *reply += reading(database, saved);
        },
        [this, caller, reply](const std::string& failure) {
          server_.Reply(caller.connection,
                        failure.empty() ? *reply : "error " + Printable(failure, 1000));
        });
  });
}

std::vector<std::string> RequestFor(const ReportQuery& query) {
  const auto number = [](Quarters length) { return seconds(length).count(); };
  std::vector<std::string> zone;
  zone.reserve(query.offsets.size());
  for (const auto& [from, offset] : query.offsets) {
    zone.push_back(fmt::format("{}:{}", number(from.time_since_epoch()), number(offset)));
  }
  const auto bounded = [&](Quarter quarter) {
    return std::min(number(quarter.time_since_epoch()), kMaxSeconds);
  };
  return {"report", fmt::format("since={}", bounded(query.since)),
          fmt::format("until={}", bounded(query.until)), "by=" + Join(query.keys, ","),
          "zone=" + Join(zone, ",")};
}

std::vector<std::string> RequestFor(const ReceiptQuery& query) {
  return {"job", query.id.empty() ? "user=" + query.user : "id=" + query.id};
}

}  // namespace gputally
