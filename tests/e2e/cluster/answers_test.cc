// A node's answer is input, and a caller of /api/v1 cannot hurt the node.

#include <arpa/inet.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <thread>

#include "e2e/cluster/support.h"

namespace gputally::cluster_test {
namespace {

using testing::HasSubstr;
using testing::Not;

// Gives every request on a loopback port the same answer.
class CannedServer {
 public:
  CannedServer(const std::string& head, const std::string& body)
      : listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    auto* any = reinterpret_cast<sockaddr*>(&address);
    if (bind(listener_.get(), any, size) != 0 || listen(listener_.get(), 8) != 0 ||
        getsockname(listener_.get(), any, &size) != 0) {
      throw std::runtime_error("cannot listen");
    }
    name_ = fmt::format("127.0.0.1:{}", ntohs(address.sin_port));
    thread_ = std::jthread([this, reply = fmt::format("HTTP/1.0 {}\r\n\r\n{}", head, body)] {
      while (const UniqueFd client{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
        std::array<char, 8192> request{};
        if (recv(client.get(), request.data(), request.size(), 0) <= 0) continue;
        ++requests_;
        send(client.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
      }
    });
  }
  CannedServer(const CannedServer&) = delete;
  CannedServer& operator=(const CannedServer&) = delete;
  ~CannedServer() { shutdown(listener_.get(), SHUT_RDWR); }

  const std::string& name() const { return name_; }
  int requests() const { return requests_; }

 private:
  UniqueFd listener_;
  std::string name_;
  std::atomic<int> requests_ = 0;
  std::jthread thread_;
};

TEST(NodeAnswers, OneThatIsOldOrMakesNoSenseIsNamedAndTheOthersCount) {
  Member good(1);
  good.Start();
  const CannedServer elsewhere("200 OK", "{}");
  const CannedServer old("404 Not Found", "No such page");
  const CannedServer page("200 OK", "<html>\x1b[2J");
  const CannedServer deep("200 OK", std::string(100'000, '['));
  const CannedServer huge("200 OK", std::string(40U << 20U, ' '));
  const CannedServer wrong("200 OK", R"({"record": "a", "gpus": 7, "rows": 7, "jobs": 7})");
  const CannedServer rude("500 Oops", R"({"error": "\u001b[2Jcleared"})");
  const CannedServer moved("302 Found\r\nLocation: http://" + elsewhere.name(), "");
  const std::vector<std::string> bad = {old.name(),   page.name(), deep.name(), huge.name(),
                                        wrong.name(), rude.name(), moved.name()};
  const LoginNode login;
  login.Configure(fmt::format("cluster.nodes: {},{}", Join(bad, ","), good.name()));
  for (const char* command : {"status", "report", "jobs", "events"}) {
    const Outcome outcome = login.Run({command, "--timeout=40s"});
    for (const std::string& name : bad) EXPECT_THAT(outcome, Lacks(name)) << command;
    EXPECT_THAT(outcome, Lacks(old.name() + ": its gputally is too old")) << command;
    EXPECT_THAT(outcome.err, Not(HasSubstr(good.name())));
    EXPECT_THAT(outcome.out + outcome.err, Not(HasSubstr("\x1b")));
  }
  EXPECT_EQ(elsewhere.requests(), 0);
}

// Puts an escape sequence at the end of every text.
void Spoil(Json& json) {  // NOLINT(misc-no-recursion)
  if (json.is_string()) json = json.get<std::string>() + "\x1b[2J";
  if (!json.is_structured()) return;
  for (Json& part : json) Spoil(part);
}

TEST(NodeAnswers, TheirTextStaysText) {
  Member member(1);
  member.Start();
  ASSERT_TRUE(member.StartJob(0, "910 user=ada account=physics"));
  member.node.LogXid(member.node.gpu(0), 48);
  ASSERT_TRUE(member.daemon->EventuallyLogs("unfit, xid 48"));
  const LoginNode login;
  for (const auto& [path, args] :
       std::map<std::string, std::vector<std::string>>{{"status", {"status"}},
                                                       {"job?id=910", {"job", "910"}},
                                                       {"jobs", {"jobs"}},
                                                       {"events", {"events"}}}) {
    Json answer = Json::parse(HttpGet(member.daemon->port(), "/api/v1/" + path).body);
    Spoil(answer);
    const CannedServer server("200 OK", answer.dump());
    login.Configure("cluster.nodes: " + server.name());
    const Outcome outcome = login.Run(args);
    EXPECT_THAT(outcome.out, HasSubstr("ada")) << outcome;
    EXPECT_THAT(outcome.out + outcome.err, Not(HasSubstr("\x1b"))) << path;
  }
}

TEST(Api, RefusesBadQuestionsAndServesScrapesAndChecksUnderAFlood) {
  Member member(1);
  const Daemon& daemon = member.Start();
  for (const char* path :
       {"report?by=colour", "report?since=x", "job", "jobs?limit=-1", "events?x=1"}) {
    const HttpReply reply = HttpGet(daemon.port(), std::string("/api/v1/") + path);
    EXPECT_EQ(reply.status, 400) << path;
    EXPECT_TRUE(Json::parse(reply.body).contains("error")) << path;
  }

  std::atomic<int> refused = 0;
  std::vector<std::jthread> callers;
  callers.reserve(24);
  for (int i = 0; i < 24; ++i) {
    callers.emplace_back([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        const int status = HttpGet(daemon.port(), "/api/v1/report?by=user").status;
        EXPECT_THAT(status, testing::AnyOf(200, 429));
        if (status == 429) ++refused;
      }
    });
  }
  EXPECT_TRUE(Eventually([&] { return refused > 0; }));
  EXPECT_TRUE(daemon.Observes(member.node.gpu(0), 0.5));
  EXPECT_THAT(daemon.Run({"check"}), Prints("fit: 2 GPUs"));
  for (std::jthread& caller : callers) caller.request_stop();
}

}  // namespace
}  // namespace gputally::cluster_test
