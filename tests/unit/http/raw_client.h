#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/unique_fd.h"
#include "http/server.h"

namespace gputally {

struct RawReply {
  int status = 0;  // 0 if the server closed without an answer.
  std::map<std::string, std::string> headers;
  std::string body;
};

uint16_t PortOf(const HttpServer& server);

struct Route {
  std::string to = "127.0.0.1";
  std::string from;  // Empty for the kernel's choice.
};

// A TCP connection that sends exactly what it is told to, for requests that no library would make.
class RawClient {
 public:
  explicit RawClient(const HttpServer& server, const Route& route = {});

  // False once the server has cut the connection.
  bool Send(std::string_view bytes) const;
  // Reads until the server closes. Throws if it does not.
  RawReply Read() const;
  // Whether any of the poll() events, an error or a hang-up came in time. Reads nothing.
  bool Wait(short events, int milliseconds = 60'000) const;

 private:
  UniqueFd socket_;
};

RawReply Ask(const HttpServer& server, std::string_view request, const Route& route = {});

// A GET request. `headers` is whole lines.
std::string Get(std::string_view path, std::string_view headers = "");

// Answers each request with its path.
Response EchoPath(const HttpRequest& request);
// With "trusted" or "stranger".
Response EchoTrust(const HttpRequest& request);

bool HasIpv6Loopback();

}  // namespace gputally
