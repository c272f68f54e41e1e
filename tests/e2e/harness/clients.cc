#include "e2e/harness/clients.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <system_error>

#include "base/text.h"

namespace gputally {
namespace {

using testing::AllOf;
using testing::Field;

Command RunOf(const Daemon& daemon, std::vector<std::string> options, const std::string& script) {
  options.insert(options.begin(), "run");
  options.insert(options.end(), {"--", "sh", "-c", "echo $CUDA_VISIBLE_DEVICES; " + script});
  return daemon.Client(options);
}

Command Holding(const Daemon& daemon, std::vector<std::string> options, std::optional<uid_t> uid) {
  Command command = RunOf(daemon, std::move(options), "exec sleep 1000");
  command.uid = uid;
  return command;
}

}  // namespace

Line::Line(const std::string& path) : socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const timeval patience{.tv_sec = kPatience.count()};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    setsockopt(fd(), SOL_SOCKET, option, &patience, sizeof patience);
  }
  if (connect(fd(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw std::system_error(errno, std::generic_category(), path);
  }
}

void Line::Send(std::string_view bytes) const {
  ASSERT_EQ(send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL), std::ssize(bytes));
}

std::string Line::Read() {
  while (input_.find('\n') == std::string::npos) {
    char buffer[4096];
    const ssize_t length = recv(fd(), buffer, sizeof buffer, 0);
    if (length <= 0) return "closed";
    input_.append(buffer, length);
  }
  std::string line = input_.substr(0, input_.find('\n'));
  input_.erase(0, line.size() + 1);
  return line;
}

std::string Line::Ask(const std::string& request) {
  Send(request + "\n");
  return Read();
}

HeldJob::HeldJob(const Daemon& daemon, std::vector<std::string> options, std::optional<uid_t> uid)
    : Process(Holding(daemon, std::move(options), uid)) {}

std::string HeldJob::Gpus() {
  const bool settled = Eventually([&] { return started() || !Running(); });
  return settled && started() ? std::string(Trim(out())) : err();
}

bool HeldJob::Waits() {
  const auto waits = [&] { return err().find("waiting: ") != std::string::npos; };
  return Eventually([&] { return waits() || started() || !Running(); }) && waits();
}

Outcome RunBriefly(const Daemon& daemon, std::vector<std::string> options,
                   const std::vector<std::string>& env) {
  Command command = RunOf(daemon, std::move(options), "");
  command.env.insert(command.env.end(), env.begin(), env.end());
  return RunCommand(command);
}

Command As(uid_t uid, Command command) {
  command.uid = uid;
  return command;
}

Where Device(const std::string& device, const std::string& pool) {
  return {{"pool", pool}, {"device", device}};
}

std::string Replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

testing::Matcher<const Outcome&> Prints(const std::string& line) {
  return AllOf(Field("status", &Outcome::status, 0),
               Field("out", &Outcome::out, line.empty() ? "" : line + "\n"));
}

testing::Matcher<const Outcome&> Fails(int status, const std::string& message) {
  return AllOf(Field("status", &Outcome::status, status), Field("out", &Outcome::out, ""),
               Field("err", &Outcome::err, testing::HasSubstr(message)));
}

}  // namespace gputally
