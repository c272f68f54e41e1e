#include "control/record_service.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <memory>
#include <utility>

#include "base/text.h"
#include "loop/now.h"
#include "model/inventory/pci_address.h"
#include "record/board.h"
#include "store/tables.h"

namespace gputally {
namespace {

using std::chrono::seconds;

constexpr int64_t kMaxSeconds = int64_t{1} << 37U;  // Into the year 6325.
// Fewer than may wait for the store's readers, so that the page finds room there.
constexpr size_t kMaxOpenRequests = 60;
constexpr Duration kEncodeTimeout = seconds(10);

seconds SecondsIn(std::string_view word, std::string_view text) {
  const std::optional<int64_t> number = ParseNumber<int64_t>(text);
  if (!number || *number < -kMaxSeconds || *number > kMaxSeconds)
    Refuse("{} needs a whole number of seconds", QuotedWord(word));
  return seconds(*number);
}

std::map<Quarter, Quarters> OffsetsIn(std::string_view word, std::string_view text) {
  std::map<Quarter, Quarters> offsets;
  for (const std::string_view change : Split(text, ",")) {
    const std::vector<std::string_view> parts = Split(change, ":");
    if (parts.size() != 2)
      Refuse("{} needs pairs of UNIX_SECONDS:OFFSET_SECONDS", QuotedWord(word));
    offsets[Quarter(std::chrono::floor<Quarters>(SecondsIn(word, parts[0])))] =
        std::chrono::floor<Quarters>(SecondsIn(word, parts[1]));
  }
  return offsets;
}

// How long ago the GPU whose bills lag most was last billed.
double LagOf(const Node& node, Time now) {
  Time billed = now;
  for (const Gpu& gpu : node.devices().gpus()) {
    if (gpu.up()) billed = std::min(billed, node.accounting().TotalsOf(gpu).billed_until);
  }
  return Seconds(now - billed);
}

std::string EventsReply(std::string_view origin, const std::vector<ListedEvent>& events) {
  return fmt::format("{} {}", origin, JsonArrayText(events, EncodeJson<ListedEvent>));
}

}  // namespace

RecordService::RecordService(EventLoop& loop, const Node& node, StoreClient& store,
                             StoreClient::Lane lane, Sender send)
    : loop_(loop),
      node_(node),
      store_(store),
      lane_(lane),
      send_(std::move(send)),
      encoder_(loop, 1, kMaxOpenRequests) {}

ControlReply RecordService::SendReport(const Caller& caller, Words words) {
  ReportQuery query{.until = Quarter(std::chrono::floor<Quarters>(seconds(kMaxSeconds))),
                    .audience = caller.audience};
  for (const std::string_view word : words) {
    const std::string_view value = word.substr(word.find('=') + 1);
    if (word.starts_with("since=")) {
      query.since = Quarter(std::chrono::floor<Quarters>(SecondsIn(word, value)));
    } else if (word.starts_with("until=")) {
      query.until = Quarter(std::chrono::floor<Quarters>(SecondsIn(word, value)));
    } else if (word.starts_with("by=")) {
      for (const std::string_view key : Split(value, ",")) query.keys.emplace_back(key);
    } else if (word.starts_with("zone=")) {
      query.offsets = OffsetsIn(word, value);
    } else if (word == "for-merging") {
      query.for_merging = true;
    } else if (word.starts_with("from-record=")) {
      query.from_record = value;
    } else {
      Refuse("{} is not an option of report", QuotedWord(word));
    }
  }
  CheckReportKeys(query.keys);
  return SendUsage(caller, [query](sqlite::Connection& database, bool is_current) {
    Report report = SelectReport(database, query, WallNow());
    report.current = is_current;
    return ReportJson(report);
  });
}

ControlReply RecordService::SendReceipt(const Caller& caller, Words words) {
  if (words.size() != 1) Refuse("usage: job id=ID | user=USER");
  const std::string_view word = words.front();
  const std::string value(word.substr(word.find('=') + 1));
  if (!word.starts_with("id=") && !word.starts_with("user="))
    Refuse("{} is not an option of job", QuotedWord(word));
  ReceiptQuery query{.audience = caller.audience};
  (word.starts_with("id=") ? query.id : query.user) = value;
  return SendUsage(caller, [query, lag = LagOf(node_, loop_.now())](sqlite::Connection& database,
                                                                    bool is_current) {
    return JsonText(EncodeJson(ReceiptAnswer{is_current, lag, SelectReceipt(database, query),
                                             !query.audience.sees_all()}));
  });
}

ControlReply RecordService::SendJobs(const Caller& caller, Words words) {
  JobListQuery query{.audience = caller.audience};
  for (const std::string_view word : words) {
    const std::string_view value = word.substr(word.find('=') + 1);
    if (word.starts_with("since=")) {
      query.since = WallTime(SecondsIn(word, value));
    } else if (word.starts_with("until=")) {
      query.until = WallTime(SecondsIn(word, value));
    } else if (word.starts_with("user=")) {
      query.user = value;
    } else if (word.starts_with("array=")) {
      query.array = value;
    } else if (word.starts_with("limit=")) {
      query.limit = ParseNumber<int>(value).value_or(0);
      if (query.limit < 1 || query.limit > JobListQuery::kMaxJobs)
        Refuse("{} needs a number from 1 to {}", QuotedWord(word), JobListQuery::kMaxJobs);
    } else {
      Refuse("{} is not an option of jobs", QuotedWord(word));
    }
  }
  return SendUsage(caller, [query](sqlite::Connection& database, bool is_current) {
    JobList list = SelectJobList(database, query);
    list.current = is_current;
    return JsonText(EncodeJson(list));
  });
}

ControlReply RecordService::SendEvents(const Caller& caller, Words words) {
  EventListQuery query;
  query.audience = caller.audience;
  for (const std::string_view word : words) {
    const std::string_view value = word.substr(word.find('=') + 1);
    if (word.starts_with("since=")) {
      query.since = WallTime(SecondsIn(word, value));
    } else if (word.starts_with("until=")) {
      query.until = WallTime(SecondsIn(word, value));
    } else if (word.starts_with("gpu=")) {
      query.gpu = CanonicalPciAddress(value).value_or(std::string(value));
    } else if (word == "no-xids") {
      query.with_xids = false;
    } else {
      Refuse("{} is not an option of events", QuotedWord(word));
    }
  }
  const auto result = std::make_shared<std::string>();
  store_.AfterSavingEvents(
      [this, query, result, end = Begin(caller, result)](const std::string& failure) {
        if (!StoreIsUnusable()) {
          if (!failure.empty()) return end(failure);
          return store_.Read(
              [query, result](sqlite::Connection& database) {
                *result = EventsReply(kFromStore, SelectEventList(database, query));
              },
              end, lane_);
        }
        if (!store_.RefusesWrites()) return SendRecentEvents(query, failure, result, end);
        store_.ReadWithUnsaved(
            [query, result](sqlite::Connection& database, bool is_current) {
              if (!is_current) throw std::runtime_error("there is no room for a copy");
              *result = EventsReply(kFromStore, SelectEventList(database, query));
            },
            [this, query, failure, result, end](const std::string& unread) {
              unread.empty() ? end("") : SendRecentEvents(query, failure, result, end);
            },
            lane_);
      });
  return std::nullopt;
}

ControlReply RecordService::SendBoards(const Caller& caller, Words) {
  const Devices& devices = node_.devices();
  if (devices.awaits_record()) Refuse("the daemon has not read its record yet; try again");
  if (!devices.record_unreadable().empty())
    Refuse("the record cannot be read: {}", Printable(devices.record_unreadable(), 500));
  const auto result = std::make_shared<std::string>();
  const OffLoop::Then end = Begin(caller, result);
  const auto encode = [result, record = devices.Record()] {
    *result = JsonText(EncodeJson(BoardsIn(record)));
  };
  if (!encoder_.Run(encode, kEncodeTimeout, end)) end("no thread can be started");
  return std::nullopt;
}

void RecordService::SendRecentEvents(const EventListQuery& query, const std::string& failure,
                                     const std::shared_ptr<std::string>& result,
                                     const OffLoop::Then& end) {
  const auto encode = [query, result, failure, recent = store_.recent_events()] {
    const std::vector<ListedEvent> events = ListEvents(recent, query);
    // An empty list would pass for a node on which nothing has happened.
    if (events.empty() && !failure.empty())
      throw std::runtime_error("the stored events cannot be read: " + failure);
    *result = EventsReply(kFromMemory, events);
  };
  if (!encoder_.Run(encode, kEncodeTimeout, end)) end("no thread can be started");
}

ControlReply RecordService::SendUsage(const Caller& caller, UsageReading reading) {
  const auto result = std::make_shared<std::string>();
  store_.AfterSavingUsage([this, result, reading = std::move(reading),
                           end = Begin(caller, result)](const std::string& failure) {
    if (const std::string why = store_.WhyNoRecord(); !why.empty()) return end(why);
    const auto answer = [result, reading](sqlite::Connection& database, bool is_current) {
      *result = reading(database, is_current);
    };
    if (!failure.empty()) return store_.ReadWithUnsaved(answer, end, lane_);
    store_.Read([answer](sqlite::Connection& database) { answer(database, true); }, end, lane_);
  });
  return std::nullopt;
}

ControlReply RecordService::Save(const Caller& caller, Words) {
  if (!store_.enabled()) Refuse("nothing is stored, since state.directory is empty");
  const auto result = std::make_shared<std::string>();
  store_.AfterSavingUsage([this, result, end = Begin(caller, result)](const std::string&) {
    store_.AfterSavingEventsPatiently([this, result, end](const std::string& failure) {
      if (store_.directory().empty()) return end("the daemon cannot open its store: " + failure);
      *result = JsonText({{"directory", std::filesystem::absolute(store_.directory()).string()},
                          {"failure", failure}});
      end("");
    });
  });
  return std::nullopt;
}

ControlReply RecordService::Verify(const Caller&, Words) {
  if (!store_.enabled()) Refuse("nothing is stored, since state.directory is empty");
  store_.Verify();
  return "ok";
}

OffLoop::Then RecordService::Begin(const Caller& caller,
                                   const std::shared_ptr<std::string>& result) {
  if (open_requests_ >= kMaxOpenRequests)
    Refuse("too many reports, receipts and lists are being made; try again");
  ++open_requests_;
  return [this, caller, result](const std::string& failure) {
    --open_requests_;
    send_(caller.connection, failure.empty() ? "ok " + std::exchange(*result, {})
                                             : "error " + Printable(failure, 1000));
  };
}

bool RecordService::StoreIsUnusable() const {
  const auto state = node_.host().sources().find(Source::kState);
  return state == node_.host().sources().end() ? !store_.enabled() : !state->second.up();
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
  std::vector<std::string> words = {"report", fmt::format("since={}", bounded(query.since)),
                                    fmt::format("until={}", bounded(query.until)),
                                    "by=" + Join(query.keys, ","), "zone=" + Join(zone, ",")};
  if (query.for_merging) words.emplace_back("for-merging");
  if (!query.from_record.empty()) words.push_back("from-record=" + query.from_record);
  return words;
}

std::vector<std::string> RequestFor(const ReceiptQuery& query) {
  return {"job", query.id.empty() ? "user=" + query.user : "id=" + query.id};
}

std::vector<std::string> RequestFor(const JobListQuery& query) {
  std::vector<std::string> words = {"jobs", fmt::format("since={:.0f}", UnixSeconds(query.since)),
                                    fmt::format("limit={}", query.limit)};
  if (query.until != WallTime::max())
    words.push_back(fmt::format("until={:.0f}", UnixSeconds(query.until)));
  if (!query.user.empty()) words.push_back("user=" + query.user);
  if (!query.array.empty()) words.push_back("array=" + query.array);
  return words;
}

std::vector<std::string> RequestFor(const EventListQuery& query) {
  std::vector<std::string> words = {"events",
                                    fmt::format("since={:.0f}", UnixSeconds(query.since))};
  if (query.until != WallTime::max())
    words.push_back(fmt::format("until={:.0f}", UnixSeconds(query.until)));
  if (!query.gpu.empty()) words.push_back("gpu=" + query.gpu);
  if (!query.with_xids) words.emplace_back("no-xids");
  return words;
}

}  // namespace gputally
