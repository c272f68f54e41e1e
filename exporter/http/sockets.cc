#include "http/sockets.h"

#include <fcntl.h>
#include <netdb.h>
#include <sys/socket.h>

#include <string>

#include "base/file.h"
#include "base/text.h"

namespace gputally {
namespace {

int SocketOption(int fd, int name) {
  int value = 0;
  socklen_t size = sizeof(value);
  return getsockopt(fd, SOL_SOCKET, name, &value, &size) == 0 ? value : 0;
}

bool IsBoundTo(int fd, const ListenAddress& address) {
  sockaddr_storage storage{};
  auto* local = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof(storage);
  const int family = address.is_ipv6() ? AF_INET6 : AF_INET;
  char host[NI_MAXHOST] = "";
  char port[NI_MAXSERV] = "";
  return getsockname(fd, local, &size) == 0 && storage.ss_family == family &&
         getnameinfo(local, size, host, sizeof(host), port, sizeof(port),
                     NI_NUMERICHOST | NI_NUMERICSERV) == 0 &&
         ParseNumber<uint16_t>(port) == address.port &&
         (address.host == host || address.host == "::" || address.host == "0.0.0.0");
}

}  // namespace

std::vector<UniqueFd> FindSockets(const ListenAddress& address) {
  std::vector<int> found;
  for (const auto& name : ListDirectory("/proc/self/fd").value_or(std::vector<std::string>())) {
    const int fd = ParseNumber<int>(name).value_or(-1);
    if (IsBoundTo(fd, address)) found.push_back(fd);
  }
  std::vector<UniqueFd> sockets;
  for (const int fd : found) {
    // Another thread may close the number and reuse it at any moment, so the copy is checked too.
    UniqueFd copy(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    if (!IsBoundTo(copy.get(), address) || SocketOption(copy.get(), SO_TYPE) != SOCK_STREAM) {
      continue;
    }
    const bool listens = SocketOption(copy.get(), SO_ACCEPTCONN) != 0;
    sockets.insert(listens ? sockets.begin() : sockets.end(), std::move(copy));
  }
  return sockets;
}

}  // namespace gputally
