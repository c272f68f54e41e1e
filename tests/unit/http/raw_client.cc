#include "raw_client.h"

#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <stdexcept>

#include "base/text.h"
#include "http/capabilities.h"

namespace gputally {
namespace {

std::shared_ptr<addrinfo> Address(const std::string& host, uint16_t port) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  if (getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &list) != 0) {
    throw std::runtime_error("not an address: " + host);
  }
  return {list, freeaddrinfo};
}

bool Bind(const UniqueFd& socket, const std::string& host) {
  const auto address = Address(host, 0);
  return bind(socket.get(), address->ai_addr, address->ai_addrlen) == 0;
}

}  // namespace

uint16_t PortOf(const HttpServer& server) {
  const std::string url = server.url();
  return ParseNumber<uint16_t>(url.substr(url.rfind(':') + 1)).value();
}

RawClient::RawClient(const HttpServer& server, const Route& route) {
  const auto to = Address(route.to, PortOf(server));
  socket_ = UniqueFd(socket(to->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if ((!route.from.empty() && !Bind(socket_, route.from)) ||
      connect(socket_.get(), to->ai_addr, to->ai_addrlen) != 0) {
    throw std::runtime_error("cannot connect: " + ErrorText(errno));
  }
}

bool RawClient::Send(std::string_view bytes) const {
  return send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) ==
         static_cast<ssize_t>(bytes.size());
}

bool RawClient::Wait(short events, int milliseconds) const {
  pollfd entry{.fd = socket_.get(), .events = events};
  return poll(&entry, 1, milliseconds) == 1;
}

RawReply RawClient::Read() const {
  std::string bytes;
  for (char buffer[65536];;) {
    if (!Wait(POLLIN)) throw std::runtime_error("the server kept the connection open");
    const ssize_t count = recv(socket_.get(), buffer, sizeof(buffer), 0);
    if (count <= 0) break;
    bytes.append(buffer, count);
  }

  RawReply reply;
  const size_t end = bytes.find("\r\n\r\n");
  if (!bytes.starts_with("HTTP/1.") || end == std::string::npos) return reply;
  reply.status = ParseNumber<int>(bytes.substr(9, 3)).value();
  reply.body = bytes.substr(end + 4);
  for (const std::string_view line : Split(std::string_view(bytes).substr(0, end), "\r\n")) {
    const size_t colon = line.find(": ");
    if (colon == std::string_view::npos) continue;
    reply.headers.emplace(line.substr(0, colon), line.substr(colon + 2));
  }
  return reply;
}

RawReply Ask(const HttpServer& server, std::string_view request, const Route& route) {
  const RawClient client(server, route);
  client.Send(request);
  return client.Read();
}

std::string Get(std::string_view path, std::string_view headers) {
  return "GET " + std::string(path) + " HTTP/1.1\r\nHost: test\r\n" + std::string(headers) + "\r\n";
}

Response EchoPath(const HttpRequest& request) {
  return {200, MakeDocument("text/plain", std::string(request.path))};
}

Response EchoTrust(const HttpRequest& request) {
  return {200, MakeDocument("text/plain", request.trusted ? "trusted" : "stranger")};
}

bool HasIpv6Loopback() {
  return kHasTlsAndIpv6 && Bind(UniqueFd(socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0)), "::1");
}

}  // namespace gputally
