#include "daemon/api.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>
#include <stdexcept>
#include <string_view>
#include <utility>
#include <vector>

#include "daemon/job_finder.h"
#include "overview/page.h"
#include "record/json.h"

namespace gputally {
namespace {

// Of the server's 32 threads, so that most are always free for scrapes. Strangers have their own,
// so that they cannot keep the trusted out.
constexpr int kMaxTrustedWaiting = 10;
constexpr int kMaxStrangersWaiting = 2;
constexpr Duration kAnswerTimeout = std::chrono::seconds(30);
constexpr size_t kMaxAnswerBytes = 32U << 20U;

constexpr char kJsonType[] = "application/json";
constexpr char kBusy[] = "too many requests at once; try again";

Response ApiError(int status, const std::string& why) {
  return {status, MakeDocument(kJsonType, JsonText({{"error", why}}) + '\n')};
}

// The socket puts a word before the list of events.
std::string AsObject(std::string reply, bool sees_names) {
  if (reply.starts_with('{')) return reply;
  return fmt::format(R"({{"from_store":{},"only_own":{},"events":{}}})",
                     reply.starts_with(kFromStore), !sees_names,
                     std::string_view(reply).substr(reply.find(' ') + 1));
}

}  // namespace

Api::Api(EventLoop& loop, Supervisor& supervisor, StoreClient& store)
    : loop_(loop),
      supervisor_(supervisor),
      node_name_(supervisor.node().host().name()),
      has_store_(store.enabled()),
      post_(loop.Poster()),
      record_(loop, supervisor.node(), store, StoreClient::Lane::kRemote,
              std::bind_front(&Api::Fulfil, this)),
      receipts_(loop, supervisor.node(), store, StoreClient::Lane::kRemoteReceipts,
                std::bind_front(&Api::Fulfil, this)) {
  std::random_device random;
  run_ = fmt::format("{:08x}{:08x}", random(), random());
}

void Api::AddRoutesTo(Router& router) {
  router.Add("/job/ID", [this](const HttpRequest& request) {
    return ShowJobs(request, request.path.substr(request.path.find('/', 1) + 1));
  });
  router.Add("/jobs", [this](const HttpRequest& request) {
    std::string_view query;
    for (const std::string_view parameter : request.parameters) {
      if (parameter.starts_with("q=")) query = parameter.substr(2);
    }
    return ShowJobs(request, query);
  });
  router.Add("/api/v1/status", [this](const HttpRequest& request) {
    return Respond(request, [this](const Audience& audience, const Promise& promise) {
      const auto describe = [&](const Node& node) {
        return StatusOf(node, loop_.moment().wall, /*with_processes=*/false);
      };
      Give(promise, {.record = CurrentRecord(),
                     .node_status = supervisor_.Snapshot().ShowTo(audience, describe)});
    });
  });
  for (const auto& [name, question] :
       {std::pair<const char*, Question>("report", &RecordService::SendReport),
        {"job", &RecordService::SendReceipt},
        {"jobs", &RecordService::SendJobs},
        {"events", &RecordService::SendEvents},
        {"boards", &RecordService::SendBoards}}) {
    router.Add(std::string("/api/v1/") + name, [this, ask = question](const HttpRequest& request) {
      return Respond(request, AskRecord(ask, request));
    });
  }
}

Api::Start Api::AskRecord(Question question, const HttpRequest& request) {
  return [this, question, parameters = request.parameters](const Audience& audience,
                                                           const Promise& promise) {
    const Devices& devices = supervisor_.node().devices();
    const bool had_boards = question == &RecordService::SendBoards && devices.boards().size() > 0;
    if (supervisor_.ready() && devices.AllGpus().empty() && devices.pci_gpus() == 0 && !had_boards)
      return Give(promise, {.status = 204});
    const bool sees_names = audience.sees_all();
    if (!sees_names && question != &RecordService::SendEvents &&
        question != &RecordService::SendBoards)
      return Give(promise, {403, std::string(kNamesAreWithheld)});
    Open(audience, promise, [&](const Caller& caller) {
      const std::vector<std::string_view> words(parameters.begin(), parameters.end());
      ((question == &RecordService::SendReceipt ? receipts_ : record_).*question)(caller, words);
    });
  };
}

void Api::Open(const Audience& audience, const Promise& promise,
               const std::function<void(const Caller&)>& ask) {
  const bool sees_names = audience.sees_all();
  // A read goes on after its client has given up.
  const auto open = std::ranges::count_if(
      open_, [&](const auto& entry) { return entry.second.second == sees_names; });
  if (open >= (sees_names ? kMaxTrustedWaiting : kMaxStrangersWaiting))
    return Give(promise, {429, kBusy});
  const uint64_t ticket = ++last_ticket_;
  open_[ticket] = {promise, sees_names};
  try {
    ask({.connection = ticket, .audience = audience});
  } catch (const std::runtime_error& error) {
    open_.erase(ticket);
    Give(promise, {400, error.what()});
  }
}

void Api::Fulfil(uint64_t ticket, std::string line) {
  const Promise promise = open_.extract(ticket).mapped().first;
  const bool is_ok = line.starts_with("ok ");
  line.erase(0, line.find(' ') + 1);
  Give(promise, {is_ok ? 200 : 503, std::move(line), CurrentRecord()});
}

void Api::Give(const Promise& promise, Answer answer) {
  const std::scoped_lock lock(mutex_);
  *promise = std::move(answer);
  given_.notify_all();
}

void Api::Close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  given_.notify_all();
}

std::string Api::CurrentRecord() const {
  const std::optional<RecordId>& record = supervisor_.node().host().record();
  return record ? record->id : "";
}

Api::Answer Api::Await(const HttpRequest& request, Start start) {
  std::unique_lock lock(mutex_);
  int& waiting = waiting_[request.trusted];
  if (waiting >= (request.trusted ? kMaxTrustedWaiting : kMaxStrangersWaiting)) return {429, kBusy};
  ++waiting;
  const auto promise = std::make_shared<std::optional<Answer>>();
  post_([this, promise, start = std::move(start), trusted = request.trusted] {
    start(trusted ? supervisor_.node().audience() : Audience::Strangers(), promise);
  });
  given_.wait_for(lock, kAnswerTimeout, [&] { return is_closed_ || promise->has_value(); });
  --waiting;
  if (!promise->has_value())
    return {503, is_closed_ ? "gputally is stopping"
                            : "the answer took too long; ask for a shorter period"};
  return std::move(**promise);
}

Response Api::ShowJobs(const HttpRequest& request, std::string_view query) {
  if (!request.trusted) return TextResponse(403, std::string(kNamesAreWithheld));
  const auto found = std::make_shared<FoundJobs>();
  const auto start = [this, found, query = std::string(query)](const Audience& audience,
                                                               const Promise& promise) {
    if (!has_store_ || !supervisor_.node().accounting().enabled())
      return Give(promise,
                  {404, "No jobs are kept, since state.directory is empty or owners are off."});
    Open(audience, promise, [&](const Caller& caller) {
      receipts_.SendUsage(caller, [=](sqlite::Connection& database, bool /*is_current*/) {
        *found = FindJobsFor(database, query, audience);
        return std::string();
      });
    });
  };
  const Answer answer = Await(request, start);
  if (answer.status != 200) return TextResponse(answer.status, answer.text);
  return {found->receipt || !found->list.jobs.empty() ? 200 : 404,
          MakePage(RenderFoundJobs(node_name_, *found, request.path), OverviewStyle(), "")};
}

Response Api::Respond(const HttpRequest& request, Start start) {
  Answer answer = Await(request, std::move(start));

  if (answer.status == 204) return {204, MakeDocument(kJsonType, "")};
  if (answer.status != 200) return ApiError(answer.status, answer.text);
  if (answer.node_status) answer.text = JsonText(EncodeJson(*answer.node_status));
  answer.text = AsObject(std::move(answer.text), request.trusted);
  if (answer.text.size() > kMaxAnswerBytes)
    return ApiError(503, "the answer is over 32 MiB; ask for a shorter period or fewer keys");
  answer.text.insert(1,
                     fmt::format(R"("daemon":"{}","record":{},)", run_, JsonText(answer.record)));
  return {200, MakeDocument(kJsonType, std::move(answer.text))};
}

}  // namespace gputally
