#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "base/unique_fd.h"

namespace gputally {

// A message with gRPC's prefix.
std::string Framed(std::string_view message);

// An HTTP/2 server on a Unix socket, which gives every request the answer that it was told to.
class GrpcServer {
 public:
  struct Answer {
    enum class Manner { kReply, kSilence, kHangUp, kReset, kHttp1 };

    std::string body;
    std::string http_status = "200";
    std::string grpc_status = "0";  // Empty sends no trailers.
    std::string grpc_message;
    Manner manner = Manner::kReply;
  };

  // Replaces the socket, as a kubelet does when it starts.
  GrpcServer(const std::string& path, Answer answer);
  ~GrpcServer();

  void Set(Answer answer);
  int requests() const;
  // "name: value" for each header, and then the body.
  std::string last_request() const;

 private:
  void Serve(int connection);

  UniqueFd listener_;
  mutable std::mutex mutex_;
  Answer answer_;
  int requests_ = 0;
  std::string last_request_;
  std::thread thread_;
};

}  // namespace gputally
