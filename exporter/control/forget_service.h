#pragma once

#include <functional>
#include <string>
#include <utility>

#include "control/protocol.h"
#include "control/server.h"
#include "loop/event_loop.h"
#include "model/node.h"
#include "store/store_client.h"

namespace gputally {

// Answers the request `forget-user`, later and through the server.
class ForgetService {
 public:
  // `republish` calls its argument once no page and no file of counters is older than the call.
  ForgetService(const Node& node, StoreClient& store, ControlServer& server,
                std::function<void(EventLoop::Task)> republish)
      : node_(node), store_(store), server_(server), republish_(std::move(republish)) {}

  // Throws std::runtime_error to refuse.
  ControlReply Answer(const Caller& caller, Words words);

 private:
  // Why the user cannot be forgotten now; empty if they can.
  std::string Obstacle(const std::string& user) const;
  // `traces` is the reply.
  void Erase(const Caller& caller, const std::string& user, const std::string& traces);
  void Reply(const Caller& caller, const std::string& failure, const std::string& traces);

  const Node& node_;
  StoreClient& store_;
  ControlServer& server_;
  std::function<void(EventLoop::Task)> republish_;
};

}  // namespace gputally
