#include "control/service.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "control/protocol.h"
#include "control/refusal.h"
#include "control/status.h"
#include "loop/now.h"
#include "model/devices/pci_address.h"

namespace gputally {
namespace {

constexpr Duration kPausePatience = std::chrono::seconds(20);

template <typename... Args>
[[noreturn]] void Refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw std::runtime_error(fmt::format(format, std::forward<Args>(args)...));
}

std::string Quoted(std::string_view text) { return "'" + Printable(text, 80) + "'"; }

uint64_t NumberIn(std::string_view word, std::string_view text, uint64_t min, uint64_t max) {
  const std::optional<uint64_t> number = ParseNumber<uint64_t>(text);
  if (!number || *number < min || *number > max) {
    Refuse("{} needs a whole number from {} to {}", Quoted(word), min, max);
  }
  return *number;
}

}  // namespace

ControlService::ControlService(EventLoop& loop, Supervisor& supervisor, const Settings& settings,
                               const std::string& path, std::function<void()> on_change)
    : supervisor_(supervisor),
      node_(supervisor.node()),
      on_change_(std::move(on_change)),
      server_(
          loop, path,
          [this](const Caller& caller, std::string_view line) -> Reply {
            try {
              return Handle(caller, line);
            } catch (const std::runtime_error& error) {
              return std::string("error ") + error.what();
            }
          },
          [this](uint64_t connection) { leases_.Withdraw(connection); }),
      leases_(loop, supervisor, server_,
              {settings.path.procfs, settings.path.pod_logs, settings.path.container_logs},
              on_change_),
      health_(supervisor, server_,
              [this] {
                leases_.Reconsider();
                on_change_();
              }),
      usage_(supervisor, server_),
      pause_deadline_(loop, [this] {
        AnswerPauses(
            "error a gputally process is stuck inside the driver, and may still hold a device "
            "file; the pause goes on");
      }) {}

void ControlService::OnCollected() {
  leases_.Reconsider();
  if (!supervisor_.paused()) {
    AnswerPauses("error the pause ended before the driver was let go");
  } else if (!supervisor_.has_children()) {
    AnswerPauses("ok");
  }
}

ControlService::Reply ControlService::Handle(const Caller& caller, std::string_view line) {
  struct Request {
    std::string_view name;
    std::string_view usage;
    size_t min_words;
    size_t max_words;
    bool for_operators;
    Reply (ControlService::*handler)(const Caller&, Words);
  };
  static constexpr Request kRequests[] = {
      {"next", "[POOL]", 0, 1, false, &ControlService::Next},
      {"mark-busy", "DEVICE DURATION [POOL]", 2, 3, false, &ControlService::MarkBusy},
      {"lease", "[pool=P] [gpus=N] [memory=BYTES] [visible=UUID,...] [exclusive] [wait]", 0, 6,
       false, &ControlService::Lease},
      {"status", "[processes]", 0, 1, false, &ControlService::Status},
      {"pause", "[DURATION]", 0, 1, true, &ControlService::Pause},
      {"resume", "", 0, 0, true, &ControlService::Resume},
      {"clear-fault", "GPU [explain]", 1, 2, true, &ControlService::ClearFault},
      {"drain", "GPU REASON", 2, kMaxRequestBytes, true, &ControlService::Drain},
      {"check", "[GPU]", 0, 1, false, &ControlService::Check},
      {"events", "[since=UNIX_SECONDS] [gpu=GPU]", 0, 2, false, &ControlService::Events},
      {"report", "[since=UNIX_SECONDS] [until=UNIX_SECONDS] [by=KEY,...] [zone=FROM:OFFSET,...]", 0,
       4, false, &ControlService::Report},
      {"job", "id=ID | user=USER", 1, 1, false, &ControlService::Job},
  };

  const std::vector<std::string_view> words = Split(line, " \t\r");
  if (words.empty()) Refuse("the line is empty");
  const auto* request = std::ranges::find(kRequests, words.front(), &Request::name);
  if (request == std::end(kRequests)) {
    std::vector<std::string> names;
    for (const Request& known : kRequests) names.emplace_back(known.name);
    Refuse("unknown request {}; the requests are {}", Quoted(words.front()), Join(names, ", "));
  }
  const Words arguments = Words(words).subspan(1);
  if (arguments.size() < request->min_words || arguments.size() > request->max_words) {
    Refuse("usage: {}", Trim(fmt::format("{} {}", request->name, request->usage)));
  }
  if (request->for_operators && !caller.IsOperator()) {
    Refuse("permission denied: only root and the daemon's own user may {}", request->name);
  }
  return (this->*request->handler)(caller, arguments);
}

ControlService::Reply ControlService::Next(const Caller&, Words words) {
  const Pool& pool = PoolNamed(words.empty() ? kDefaultPool : words[0]);
  if (pool.devices().empty()) Refuse("{}", ExplainEmpty(node_, pool));
  const std::optional<size_t> device = node_.scheduler().Next(pool.name());
  if (!device) Refuse("{}", ExplainAllDown(node_, pool));
  on_change_();
  return "ok " + pool.devices()[*device];
}

ControlService::Reply ControlService::MarkBusy(const Caller&, Words words) {
  const Pool& pool = PoolNamed(words.size() > 2 ? words[2] : kDefaultPool);
  if (pool.devices().empty()) Refuse("{}", ExplainEmpty(node_, pool));
  const Gpu* gpu = pool.holds_gpus() ? node_.devices().Find(words[0]) : nullptr;
  const std::optional<size_t> device = pool.Find(gpu != nullptr ? gpu->identity.uuid : words[0]);
  if (!device) Refuse("unknown device {} in pool {}", Quoted(words[0]), pool.name());
  node_.scheduler().MarkBusy(pool.name(), *device, ParseRequestDuration(words[1]));
  on_change_();
  return "ok";
}

ControlService::Reply ControlService::Lease(const Caller& caller, Words words) {
  std::string_view pool_name = kDefaultPool;
  JobRequest job;
  bool wait = false;
  for (const std::string_view word : words) {
    const std::string_view value = word.substr(word.find('=') + 1);
    if (word == "wait") {
      wait = true;
    } else if (word == "exclusive") {
      job.exclusive = true;
    } else if (word.starts_with("pool=")) {
      pool_name = value;
    } else if (word.starts_with("gpus=")) {
      job.gpus = NumberIn(word, value, 1, Devices::kMaxGpus);
    } else if (word.starts_with("memory=")) {
      job.memory = NumberIn(word, value, 0, uint64_t{1} << 62U);
    } else if (word.starts_with("visible=")) {
      const std::vector<std::string_view> uuids = Split(value, ",");
      if (uuids.size() > Devices::kMaxGpus) Refuse("visible names over {} GPUs", Devices::kMaxGpus);
      job.visible.emplace(uuids.begin(), uuids.end());
    } else {
      Refuse("unknown option {}", Quoted(word));
    }
  }
  const Pool& pool = PoolNamed(pool_name);
  if (!pool.holds_gpus()) Refuse("pool {} holds no GPUs, so it has nothing to lease", pool.name());
  if (job.exclusive && !node_.accounting().enabled()) {
    Refuse("an exclusive lease needs the GPUs' processes, but owners.enabled is false");
  }
  leases_.Request(caller, pool.name(), std::move(job), wait);
  return std::nullopt;
}

ControlService::Reply ControlService::Status(const Caller&, Words words) {
  if (!words.empty() && words[0] != "processes") Refuse("usage: status [processes]");
  return "ok " + StatusJson(supervisor_.Snapshot(), WallNow(), /*with_processes=*/!words.empty());
}

ControlService::Reply ControlService::Pause(const Caller& caller, Words words) {
  const Duration duration = words.empty() ? kDefaultPause : ParseRequestDuration(words[0]);
  if (duration == Duration(0)) Refuse("a pause must be longer than 0");
  supervisor_.Pause(duration);
  if (!supervisor_.has_children()) return "ok";
  pausing_.push_back(caller.connection);
  pause_deadline_.Within(kPausePatience);
  return std::nullopt;
}

ControlService::Reply ControlService::Resume(const Caller&, Words) {
  supervisor_.Resume();
  return "ok";
}

ControlService::Reply ControlService::Check(const Caller&, Words words) {
  return health_.Check(words.empty() ? "" : words[0]);
}

ControlService::Reply ControlService::Events(const Caller& caller, Words words) {
  EventQuery query;
  for (const std::string_view word : words) {
    const std::string_view value = word.substr(word.find('=') + 1);
    if (word.starts_with("since=")) {
      query.since = WallTime(std::chrono::seconds(NumberIn(word, value, 0, uint64_t{1} << 40U)));
    } else if (word.starts_with("gpu=")) {
      query.gpu = CanonicalPciAddress(value).value_or(std::string(value));
    } else {
      Refuse("unknown option {}", Quoted(word));
    }
  }
  health_.Events(caller, query);
  return std::nullopt;
}

ControlService::Reply ControlService::Drain(const Caller& caller, Words words) {
  health_.Drain(caller, words[0],
                Join(std::vector<std::string>(words.begin() + 1, words.end()), " "));
  return std::nullopt;
}

ControlService::Reply ControlService::ClearFault(const Caller& caller, Words words) {
  if (words.size() > 1 && words[1] != "explain") Refuse("usage: clear-fault GPU [explain]");
  health_.ClearFault(caller, words[0], words.size() > 1);
  return std::nullopt;
}

ControlService::Reply ControlService::Report(const Caller& caller, Words words) {
  usage_.SendReport(caller, words);
  return std::nullopt;
}

ControlService::Reply ControlService::Job(const Caller& caller, Words words) {
  usage_.SendReceipt(caller, words);
  return std::nullopt;
}

const Pool& ControlService::PoolNamed(std::string_view name) const {
  if (const Pool* pool = node_.scheduler().FindPool(name)) return *pool;
  std::vector<std::string> names;
  names.reserve(node_.scheduler().pools().size());
  for (const Pool& pool : node_.scheduler().pools()) names.push_back(pool.name());
  Refuse("unknown pool {}; the pools are {}", Quoted(name), Join(names, ", "));
}

void ControlService::AnswerPauses(const std::string& reply) {
  for (const uint64_t connection : std::exchange(pausing_, {})) server_.Reply(connection, reply);
  pause_deadline_.Cancel();
}

}  // namespace gputally
