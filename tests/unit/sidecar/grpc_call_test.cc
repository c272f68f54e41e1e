#include "sidecar/grpc_call.h"

#include <gmock/gmock.h>

#include "support/eventually.h"
#include "support/temp_dir.h"
#include "unit/sidecar/grpc_server.h"

namespace gputally {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using Manner = GrpcServer::Answer::Manner;
using namespace std::chrono_literals;

std::string Failure(const std::string& socket, std::chrono::microseconds timeout = kPatience) {
  try {
    return "no failure: " + CallGrpc(socket, "/a/B", timeout);
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

std::string FailureOf(GrpcServer::Answer answer, std::chrono::microseconds timeout = kPatience) {
  const TempDir files;
  const GrpcServer server(files / "socket", std::move(answer));
  return Failure(files / "socket", timeout);
}

TEST(GrpcCall, SendsAnEmptyMessageAndReturnsTheReply) {
  const TempDir files;
  const GrpcServer server(files / "socket", {.body = Framed("hello")});
  EXPECT_EQ(CallGrpc(files / "socket", "/a/B", kPatience), "hello");
  for (const char* header :
       {":method: POST\n", ":path: /a/B\n", "content-type: application/grpc\n", "te: trailers\n"}) {
    EXPECT_THAT(server.last_request(), HasSubstr(header));
  }
  EXPECT_THAT(server.last_request(), EndsWith("\n" + Framed("")));
}

TEST(GrpcCall, TakesRepliesFromEmptyUpToTheLimit) {
  const TempDir files;
  for (const size_t size : {size_t{0}, kMaxGrpcReplyBytes}) {
    const GrpcServer server(files / "socket", {.body = Framed(std::string(size, 'x'))});
    EXPECT_EQ(CallGrpc(files / "socket", "/a/B", kPatience).size(), size);
  }
  EXPECT_THAT(FailureOf({.body = Framed(std::string(kMaxGrpcReplyBytes + 1, 'x'))}),
              HasSubstr("the reply is over 16"));
}

TEST(GrpcCall, NamesWhatIsWrongWithTheSocket) {
  const TempDir files;
  EXPECT_EQ(Failure(files / "absent"), "No such file or directory");
  EXPECT_EQ(Failure(files.Write("plain", "")), "Connection refused");
  EXPECT_EQ(Failure(files / std::string(200, 'x')), "File name too long");
}

TEST(GrpcCall, NamesWhatIsWrongWithTheReply) {
  EXPECT_EQ(FailureOf({.grpc_status = "8", .grpc_message = "rejected by rate limit"}),
            "gRPC status 8: rejected by rate limit");
  EXPECT_EQ(FailureOf({.http_status = "404"}), "HTTP status 404");
  EXPECT_EQ(FailureOf({.body = Framed("a"), .grpc_status = ""}), "the reply has no gRPC status");
  EXPECT_EQ(FailureOf({.body = ""}), "the reply has no message");
  EXPECT_EQ(FailureOf({.body = Framed("abc").substr(0, 7)}),
            "the reply announces 3 bytes and has 2");
  EXPECT_THAT(FailureOf({.body = "\1" + Framed("a").substr(1)}), HasSubstr("compressed"));
}

TEST(GrpcCall, NamesWhatIsWrongWithTheServer) {
  EXPECT_EQ(FailureOf({.manner = Manner::kSilence}, 200ms), "no reply in 200ms");
  EXPECT_THAT(FailureOf({.manner = Manner::kHangUp}), HasSubstr("closed before the reply"));
  EXPECT_EQ(FailureOf({.manner = Manner::kReset}), "the call was reset with REFUSED_STREAM");
  EXPECT_THAT(FailureOf({.manner = Manner::kHttp1}), HasSubstr("not HTTP/2"));
}

}  // namespace
}  // namespace gputally
