#include "control/service.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "base/text.h"
#include "control/protocol.h"
#include "control/refusal.h"
#include "model/accounting/gpu_names.h"
#include "record/status.h"
#include "sampler/owners/resolver.h"

namespace gputally {
namespace {

constexpr Duration kPauseTimeout = std::chrono::seconds(20);
constexpr Duration kLookUpTimeout = std::chrono::seconds(5);
constexpr size_t kMaxLookUps = 256;

uint64_t NumberIn(std::string_view word, std::string_view text, uint64_t min, uint64_t max) {
  const std::optional<uint64_t> number = ParseNumber<uint64_t>(text);
  if (!number || *number < min || *number > max) {
    Refuse("{} needs a whole number from {} to {}", QuotedWord(word), min, max);
  }
  return *number;
}

std::vector<std::string> GpusInPositions(const Node& node, std::string_view positions) {
  std::vector<std::string> uuids;
  for (const std::string_view position : Split(positions, ",")) {
    const Location location = Locate({.gpu = fmt::format("{}{}", kSlurmPosition, position)},
                                     node.devices(), node.accounting().slurm_order());
    if (!location.slot || !location.doubt.empty())
      Refuse("cannot tell which is Slurm's GPU {}: {}", QuotedWord(position), location.doubt);
    uuids.push_back(location.slot->uuid);
  }
  return uuids;
}

}  // namespace

ControlService::ControlService(EventLoop& loop, Supervisor& supervisor, StoreClient& store,
                               const Settings& settings, const std::string& path,
                               const Publishers& publishers)
    : loop_(loop),
      supervisor_(supervisor),
      node_(supervisor.node()),
      on_change_(publishers.on_change),
      hides_users_(settings.owners.are_private()),
      server_(
          loop, path,
          [this](const Caller& caller, std::string_view line) {
            return Answer(caller, line, /*is_looked_up=*/false);
          },
          [this](uint64_t connection) { leases_.Withdraw(connection); }),
      leases_(loop, supervisor, server_,
              {settings.path.procfs, settings.path.pod_logs, settings.path.container_logs},
              hides_users_, on_change_),
      health_(loop, supervisor, store, server_,
              [this] {
                leases_.Reconsider();
                on_change_();
              }),
      record_(loop, node_, store, StoreClient::Lane::kLocal,
              [this](uint64_t connection, const std::string& line) {
                server_.Reply(connection, line);
              }),
      forget_(node_, store, server_, publishers.republish),
      look_ups_(loop, 4, kMaxLookUps),
      pause_deadline_(loop, [this] {
        AnswerPauses(
            "error a gputally process is stuck inside the driver, and may still hold a device "
            "file; the pause goes on");
      }) {
  using std::bind_front;
  constexpr Access kAll = Access::kAll;
  constexpr Access kOwnNames = Access::kOwnNames;
  constexpr Access kOperators = Access::kOperators;
  requests_ = {
      {"next", "[POOL]", 0, 1, kAll, bind_front(&ControlService::Next, this)},
      {"mark-busy", "DEVICE DURATION [POOL]", 2, 3, kAll,
       bind_front(&ControlService::MarkBusy, this)},
      {"lease", "[pool=P] [gpus=N] [memory=BYTES] [visible=UUID,...] [exclusive] [wait]", 0, 6,
       kAll, bind_front(&ControlService::Lease, this)},
      {"status", "[processes]", 0, 1, kOwnNames, bind_front(&ControlService::Status, this)},
      {"pause", "[DURATION]", 0, 1, kOperators, bind_front(&ControlService::Pause, this)},
      {"resume", "", 0, 0, kOperators, bind_front(&ControlService::Resume, this)},
      {"clear-fault", "GPU [explain]", 1, 2, kOperators,
       bind_front(&HealthService::ClearFault, &health_)},
      {"drain", "GPU REASON", 2, kMaxRequestBytes, kOperators,
       bind_front(&HealthService::Drain, &health_)},
      {"accept-weak", "GPU", 1, 1, kOperators, bind_front(&HealthService::AcceptWeak, &health_)},
      {"test-lease", "UUID,... [job=ID slurm=POSITION,...]", 1, 3, kAll,
       bind_front(&ControlService::LeaseForTest, this)},
      {"test-result", "GPU JSON", 2, kMaxRequestBytes, kOperators,
       bind_front(&HealthService::TakeTestResult, &health_)},
      {"boards", "", 0, 0, kAll, bind_front(&RecordService::SendBoards, &record_)},
      {"check", "[GPU] [strict]", 0, 2, kAll, bind_front(&HealthService::Check, &health_)},
      {"events", "[since=UNIX_SECONDS] [until=UNIX_SECONDS] [gpu=GPU] [no-xids]", 0, 4, kOwnNames,
       bind_front(&RecordService::SendEvents, &record_)},
      {"report", "[since=UNIX_SECONDS] [until=UNIX_SECONDS] [by=KEY,...] [zone=FROM:OFFSET,...]", 0,
       4, kOwnNames, bind_front(&RecordService::SendReport, &record_)},
      {"job", "id=ID | user=USER", 1, 1, kOwnNames,
       bind_front(&RecordService::SendReceipt, &record_)},
      {"jobs", "[since=UNIX_SECONDS] [until=UNIX_SECONDS] [user=USER | array=ID] [limit=N]", 0, 4,
       kOwnNames, bind_front(&RecordService::SendJobs, &record_)},
      {"save", "", 0, 0, kOperators, bind_front(&RecordService::Save, &record_)},
      {"verify", "", 0, 0, kOperators, bind_front(&RecordService::Verify, &record_)},
      {"forget-user", "show|erase NAME", 2, kMaxRequestBytes, kOperators,
       bind_front(&ForgetService::Answer, &forget_)},
  };
}

void ControlService::OnCollected() {
  leases_.Reconsider();
  if (!supervisor_.paused()) {
    AnswerPauses("error the pause ended before the driver was let go");
  } else if (!supervisor_.has_children()) {
    AnswerPauses("ok");
  }
}

ControlReply ControlService::Answer(const Caller& caller, std::string_view line,
                                    bool is_looked_up) {
  try {
    return Handle(caller, line, is_looked_up);
  } catch (const std::runtime_error& error) {
    return std::string("error ") + error.what();
  }
}

ControlReply ControlService::LookUpAndAnswer(const Caller& caller, std::string line) {
  const auto name = std::make_shared<std::optional<std::string>>();
  const auto answer = [this, caller, line = std::move(line), name](const std::string& failure) {
    if (!failure.empty())
      return server_.Reply(caller.connection,
                           "error cannot look up your name: " + Printable(failure));
    const std::string uid = std::to_string(caller.uid);
    Caller known = caller;
    known.audience = node_.audience().Only({uid, name->value_or(uid)});
    if (const ControlReply reply = Answer(known, line, /*is_looked_up=*/true))
      server_.Reply(caller.connection, *reply);
  };
  if (!look_ups_.Run([name, uid = caller.uid] { *name = LookUpUser(uid); }, kLookUpTimeout, answer))
    Refuse("too many requests at once; try again");
  return std::nullopt;
}

ControlReply ControlService::Handle(Caller caller, std::string_view line, bool is_looked_up) {
  const std::vector<std::string_view> words = Split(line, " \t\r");
  if (words.empty()) Refuse("the line is empty");
  const auto request = std::ranges::find(requests_, words.front(), &Request::name);
  if (request == requests_.end()) {
    std::vector<std::string> names;
    names.reserve(requests_.size());
    for (const Request& known : requests_) names.emplace_back(known.name);
    Refuse("unknown request {}; the requests are {}", QuotedWord(words.front()), Join(names, ", "));
  }
  const Words arguments = Words(words).subspan(1);
  if (arguments.size() < request->min_words || arguments.size() > request->max_words) {
    Refuse("usage: {}", Trim(fmt::format("{} {}", request->name, request->usage)));
  }
  if (request->access == Access::kOperators && !caller.IsOperator()) {
    Refuse("permission denied: only root and the daemon's own user may {}", request->name);
  }
  if (!hides_users_ || caller.IsOperator()) {
    caller.audience = node_.audience();
  } else if (request->access == Access::kOwnNames && !is_looked_up) {
    return LookUpAndAnswer(caller, std::string(line));
  }
  return request->handler(caller, arguments);
}

ControlReply ControlService::Next(const Caller&, Words words) {
  const Pool& pool = PoolNamed(words.empty() ? kDefaultPool : words[0]);
  if (pool.devices().empty()) Refuse("{}", ExplainEmpty(node_, pool));
  const std::optional<size_t> device = node_.scheduler().Next(pool.name());
  if (!device) Refuse("{}", ExplainAllDown(node_, pool));
  on_change_();
  return "ok " + pool.devices()[*device];
}

ControlReply ControlService::MarkBusy(const Caller&, Words words) {
  const Pool& pool = PoolNamed(words.size() > 2 ? words[2] : kDefaultPool);
  if (pool.devices().empty()) Refuse("{}", ExplainEmpty(node_, pool));
  const Gpu* gpu = pool.holds_gpus() ? node_.devices().Find(words[0]) : nullptr;
  const std::optional<size_t> device = pool.Find(gpu != nullptr ? gpu->identity.uuid : words[0]);
  if (!device) Refuse("unknown device {} in pool {}", QuotedWord(words[0]), pool.name());
  node_.scheduler().MarkBusy(pool.name(), *device, ParseRequestDuration(words[1]));
  on_change_();
  return "ok";
}

ControlReply ControlService::Lease(const Caller& caller, Words words) {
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
      Refuse("unknown option {}", QuotedWord(word));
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

// For Slurm's epilog, `slurm` narrows the GPUs to those in these positions of Slurm's list.
ControlReply ControlService::LeaseForTest(const Caller& caller, Words words) {
  const std::vector<std::string_view> uuids = Split(words[0], ",");
  if (uuids.size() > Devices::kMaxGpus) Refuse("that names over {} GPUs", Devices::kMaxGpus);
  JobRequest job{.exclusive = true,
                 .visible = std::vector<std::string>(uuids.begin(), uuids.end()),
                 .is_test = true,
                 .is_unbilled = caller.IsOperator()};
  for (const std::string_view word : words.subspan(1)) {
    const std::string_view value = word.substr(word.find('=') + 1);
    if (!caller.IsOperator())
      Refuse("permission denied: only root and the daemon's own user may test for an epilog");
    if (word.starts_with("job=")) {
      job.ending_job = value;
    } else if (word.starts_with("slurm=")) {
      const std::vector<std::string> of_job = GpusInPositions(node_, value);
      std::erase_if(*job.visible,
                    [&](const std::string& uuid) { return std::ranges::count(of_job, uuid) == 0; });
    } else {
      Refuse("unknown option {}", QuotedWord(word));
    }
  }
  leases_.Request(caller, std::string(kDefaultPool), std::move(job), /*wait=*/false);
  return std::nullopt;
}

ControlReply ControlService::Status(const Caller& caller, Words words) {
  if (!words.empty() && words[0] != "processes") Refuse("usage: status [processes]");
  return supervisor_.Snapshot().ShowTo(caller.audience, [&](const Node& node) {
    return "ok " + JsonText(EncodeJson(
                       StatusOf(node, loop_.moment().wall, /*with_processes=*/!words.empty())));
  });
}

ControlReply ControlService::Pause(const Caller& caller, Words words) {
  const Duration duration = words.empty() ? kDefaultPause : ParseRequestDuration(words[0]);
  if (duration == Duration(0)) Refuse("a pause must be longer than 0");
  supervisor_.Pause(duration);
  if (!supervisor_.has_children()) return "ok";
  pausing_.push_back(caller.connection);
  pause_deadline_.Within(kPauseTimeout);
  return std::nullopt;
}

ControlReply ControlService::Resume(const Caller&, Words) {
  supervisor_.Resume();
  return "ok";
}

const Pool& ControlService::PoolNamed(std::string_view name) const {
  if (const Pool* pool = node_.scheduler().FindPool(name)) return *pool;
  std::vector<std::string> names;
  names.reserve(node_.scheduler().pools().size());
  for (const Pool& pool : node_.scheduler().pools()) names.push_back(pool.name());
  Refuse("unknown pool {}; the pools are {}", QuotedWord(name), Join(names, ", "));
}

void ControlService::AnswerPauses(const std::string& reply) {
  for (const uint64_t connection : std::exchange(pausing_, {})) server_.Reply(connection, reply);
  pause_deadline_.Cancel();
}

}  // namespace gputally
