#include <gmock/gmock.h>
#include <sys/stat.h>

#include <csignal>

#include "base/text.h"
#include "support/process.h"
#include "support/temp_dir.h"
#include "unit/sidecar/grpc_server.h"
#include "unit/sidecar/replies.h"

namespace gputally {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Optional;
using testing::SizeIs;

Command Sidecar(const TempDir& files, const std::vector<std::string>& more) {
  Command command = {.args = {SIDECAR, "--socket", files / "socket"}};
  command.args.insert(command.args.end(), more.begin(), more.end());
  return command;
}

TEST(Sidecar, OnceWritesFilesThatEveryUserMayRead) {
  const TempDir files;
  const GrpcServer kubelet(files / "socket", {.body = Framed(RealReply())});
  Command command = Sidecar(files, {"--job-map-dir", files / "map", "--once"});
  command.args.insert(command.args.begin(), {"sh", "-c", R"(umask 077; exec "$0" "$@")"});
  const Outcome outcome = RunCommand(command);
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(kubelet.last_request(), HasSubstr(":path: /v1.PodResourcesLister/List\n"));
  EXPECT_THAT(ListDirectory(files / "map"), Optional(SizeIs(7)));
  for (const auto& [name, mode] :
       {std::pair("map", 0755), {"map/GPU-00000000-0000-0000-0000-000000000004", 0644}}) {
    struct stat status{};
    ASSERT_EQ(stat((files / name).c_str(), &status), 0);
    EXPECT_EQ(status.st_mode & 0777U, mode) << name;
  }
}

TEST(Sidecar, OnceFailsWithTheCause) {
  const TempDir files;
  const Command command = Sidecar(files, {"--job-map-dir", files / "absent/map", "--once"});
  Outcome outcome = RunCommand(command);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr(files / "socket: No such file or directory"));
  const GrpcServer kubelet(files / "socket", {.body = Framed("")});
  outcome = RunCommand(command);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("cannot make " + files / "absent/map"));
}

TEST(Sidecar, LogsEachTroubleOnceAndLeavesTheMapWhenStopped) {
  const TempDir files;
  GrpcServer kubelet(files / "socket", {.grpc_status = "14", .grpc_message = "not yet"});
  Process sidecar(Sidecar(files, {"--job-map-dir", files / "map", "--interval", "100ms",
                                  "--timeout", "1m", "--valid-for", "1h"}));
  ASSERT_TRUE(Eventually([&] { return kubelet.requests() >= 3; }));
  kubelet.Set({.body = Framed(PodReply("a", "nvidia0") + PodReply("b", "odd\nid"))});
  const int before = kubelet.requests();
  ASSERT_TRUE(Eventually([&] { return kubelet.requests() >= before + 3; }));
  sidecar.Signal(SIGTERM);
  EXPECT_EQ(sidecar.Wait(), 0);
  const std::string log = sidecar.err();
  EXPECT_THAT(Split(log, "\n"),
              ElementsAre(HasSubstr("gRPC status 14: not yet"), HasSubstr("answers; 1 GPU"),
                          AllOf(HasSubstr("pod nlp/b"), HasSubstr("odd\\x0"))));
  EXPECT_THAT(ListDirectory(files / "map"),
              Optional(ElementsAre("gputally-kubelet", "nvidia0", "unidentified-0")));
}

TEST(Sidecar, AWrongCallIsOneLineAndStatusTwo) {
  const TempDir files;
  const std::string map = "--job-map-dir=" + files / "map";
  const std::pair<std::vector<std::string>, std::string> cases[] = {
      {{}, "--job-map-dir is required"},
      {{"--job-map-dir", ""}, "--job-map-dir is empty"},
      {{map, "--interval=5"}, "--interval is 5, but must be a time with a unit"},
      {{map, "--interval=45s"}, "--valid-for is 1m, but must be at least twice --interval (45s)"},
      {{map, "--own-pod=chat-0"}, "must be NAMESPACE/NAME"},
      {{map, "--sockt=x"}, "--sockt"}};
  for (const auto& [arguments, cause] : cases) {
    const Outcome outcome = RunCommand(Sidecar(files, arguments));
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_THAT(Split(outcome.err, "\n"), ElementsAre(HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace gputally
