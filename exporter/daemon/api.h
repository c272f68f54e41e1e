#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "control/record_service.h"
#include "daemon/router.h"
#include "loop/event_loop.h"
#include "record/status.h"
#include "store/store_client.h"
#include "supervisor/supervisor.h"

namespace gputally {

// Serves /api/v1, by which a login node asks what commands on the node ask the control socket, and
// the pages that find a job. The loop only starts each answer, and no more than a few are under
// way.
class Api {
 public:
  Api(EventLoop& loop, Supervisor& supervisor, StoreClient& store);

  void AddRoutesTo(Router& router);

  // Ends every wait. Call it when the loop has stopped, since the HTTP server waits for its
  // threads.
  void Close();

 private:
  struct Answer {
    int status = 200;
    std::string text;                   // JSON, or why there is none.
    std::string record;                 // The current one's id.
    std::optional<Status> node_status;  // In place of `text`, for the HTTP thread to encode.
  };
  // An HTTP thread waits until Give has filled it.
  using Promise = std::shared_ptr<std::optional<Answer>>;
  // Runs on the loop.
  using Start = std::function<void(const Audience&, const Promise&)>;
  using Question = ControlReply (RecordService::*)(const Caller&, Words);

  // On an HTTP thread.
  Answer Await(const HttpRequest& request, Start start);
  Response Respond(const HttpRequest& request, Start start);
  Response ShowJobs(const HttpRequest& request, std::string_view query);
  Start AskRecord(Question question, const HttpRequest& request);
  // `ask` has a RecordService answer that caller.
  void Open(const Audience& audience, const Promise& promise,
            const std::function<void(const Caller&)>& ask);
  void Fulfil(uint64_t ticket, std::string line);
  void Give(const Promise& promise, Answer answer);
  std::string CurrentRecord() const;

  EventLoop& loop_;
  Supervisor& supervisor_;
  std::string node_name_;
  bool has_store_;
  std::function<void(EventLoop::Task)> post_;
  RecordService record_;
  RecordService receipts_;
  std::string run_;  // A random id, by which a client tells one daemon under two names.
  uint64_t last_ticket_ = 0;
  std::map<uint64_t, std::pair<Promise, bool>> open_;  // With whether the client sees names.

  std::mutex mutex_;  // For each promise, and all below.
  std::condition_variable given_;
  bool is_closed_ = false;
  std::map<bool, int> waiting_;  // HTTP threads, by trust.
};

}  // namespace gputally
