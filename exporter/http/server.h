#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "http/response.h"

namespace gputally {

// The most that clients can cause to be logged.
inline constexpr int kClientLinesPerMinute = 5;

struct HttpOptions {
  std::string listen_address;        // ":19835", "127.0.0.1:0", "[::1]:80", "host:80"
  std::vector<std::string> allow;    // Address ranges; empty admits everyone.
  std::string web_config_file;       // TLS and passwords; empty for neither.
  std::vector<std::string> trusted;  // Address ranges that may see names.
  std::string token_file;            // A bearer token that lets a client see them; may be empty.
};

struct HttpRequest {
  std::string_view path;  // Exact, without the query.
  std::string_view client;
  // By its address or a token, or because a password or a certificate has shown who it is.
  bool trusted = false;
  std::vector<std::string> parameters{};  // Those of the query, each decoded: "by=user".
};

// Throws UsageError if the server would refuse these options. Binds nothing.
void CheckHttpOptions(const HttpOptions& options);

// Answers GET and HEAD from construction to destruction.
class HttpServer {
 public:
  // Called on the server's few threads, so any wait must have a limit.
  using Handler = std::function<Response(const HttpRequest&)>;

  // Throws UsageError for wrong options, and std::runtime_error with the address and the reason if
  // it cannot listen. If it cannot start all its threads it throws too, and the process should
  // exit.
  HttpServer(const HttpOptions& options, Handler handler);
  ~HttpServer();

  // With the port that was bound: "http://127.0.0.1:41234".
  std::string url() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace gputally
