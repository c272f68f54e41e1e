#include "http/server.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>

#include "base/file.h"
#include "base/gzip.h"
#include "base/usage_error.h"
#include "http/capabilities.h"
#include "http/exchange.h"
#include "http/sockets.h"
#include "private_network.h"
#include "raw_client.h"
#include "support/require.h"

namespace gputally {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using ::testing::StrEq;
using ::testing::ThrowsMessage;

constexpr char kMetricsType[] = "text/plain; version=0.0.4; charset=utf-8";

std::string Page(size_t lines) {
  std::string page;
  for (size_t i = 0; i < lines; ++i) page += "series{n=\"" + std::to_string(i) + "\"} 1\n";
  return page;
}

HttpServer Serve(const std::string& body, const std::string& type = kMetricsType) {
  return {{.listen_address = "127.0.0.1:0"},
          [document = MakeDocument(type, body)](const auto&) { return Response{200, document}; }};
}

TEST(HttpServer, SendsBodiesOfEverySizeWholeInBothEncodings) {
  for (const size_t lines : {100, 5000, 100'000}) {
    const std::string page = Page(lines);
    const HttpServer server = Serve(page);

    RawReply plain = Ask(server, Get("/metrics"));
    EXPECT_EQ(plain.status, 200);
    EXPECT_EQ(plain.headers["Content-Type"], kMetricsType);
    EXPECT_EQ(plain.headers["Content-Length"], std::to_string(page.size()));
    EXPECT_EQ(plain.headers["Vary"], "Accept-Encoding");
    EXPECT_FALSE(plain.headers.contains("Content-Encoding"));
    EXPECT_TRUE(plain.body == page);

    RawReply gzip = Ask(server, Get("/metrics", "accept-encoding: gzip\r\n"));
    EXPECT_EQ(gzip.headers["Content-Encoding"], "gzip");
    EXPECT_EQ(gzip.headers["Content-Length"], std::to_string(gzip.body.size()));
    EXPECT_TRUE(Gunzip(gzip.body) == page);
  }
}

TEST(HttpServer, LeavesASmallBodyUncompressed) {
  EXPECT_EQ(Ask(Serve("up 1\n"), Get("/", "Accept-Encoding: gzip\r\n")).body, "up 1\n");
}

TEST(AcceptsGzip, HonoursWeights) {
  for (const char* value : {"gzip", "GZip", "br, gzip;q=0.5", "x-gzip", "*", "*;q=0, gzip ; Q=1"}) {
    EXPECT_TRUE(AcceptsGzip(value)) << value;
  }
  for (const char* value : {"", "identity", "gzip;q=0", "gzip; q=0.000, *", "*, gzip;q=0", "*;q=0",
                            "notgzip", "gzip;q=", "gzip;q=nan", ", ;,"}) {
    EXPECT_FALSE(AcceptsGzip(value)) << value;
  }
}

TEST(HttpServer, HeadHasTheHeadersOfGetAndNoBody) {
  const HttpServer server = Serve(Page(100));
  const RawReply head = Ask(server, "HEAD / HTTP/1.0\r\n\r\n");
  EXPECT_EQ(head.status, 200);
  EXPECT_EQ(head.headers, Ask(server, Get("/")).headers);
  EXPECT_EQ(head.body, "");
}

TEST(HttpServer, RefusesOtherMethods) {
  const HttpServer server = Serve("");
  for (const std::string method : {"POST", "PUT", "DELETE", "OPTIONS"}) {
    RawReply reply = Ask(server, method + " /metrics HTTP/1.1\r\nHost: test\r\n\r\n");
    EXPECT_EQ(reply.status, 405) << method;
    EXPECT_EQ(reply.headers["Allow"], "GET, HEAD");
  }
}

TEST(HttpServer, GivesTheHandlerTheExactPath) {
  const HttpServer server({.listen_address = "127.0.0.1:0"}, EchoPath);
  EXPECT_EQ(Ask(server, Get("/metrics?name=x")).body, "/metrics");
  EXPECT_EQ(Ask(server, Get("/metricsfoo")).body, "/metricsfoo");
  EXPECT_EQ(Ask(server, Get("/x/../metrics")).body, "/x/../metrics");
  EXPECT_EQ(Ask(server, Get("/metrics%00x")).body, "/metrics%00x");
  EXPECT_EQ(Ask(server, Get(server.url() + "/metrics")).body, "/metrics");
}

TEST(HttpServer, ForbidsSniffingAndAllButAPagesOwnStyleAndScript) {
  const HttpServer server({.listen_address = "127.0.0.1:0"}, [](const HttpRequest&) {
    return Response{200, MakePage("<p>", "", "abc")};
  });
  RawReply page = Ask(server, Get("/"));
  EXPECT_EQ(page.headers["X-Content-Type-Options"], "nosniff");
  EXPECT_THAT(page.headers["Content-Security-Policy"],
              StartsWith("default-src 'none'; "
                         "style-src 'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='; "
                         "script-src 'sha256-ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0='; "));
}

TEST(HttpServer, OutlivesAFailingHandler) {
  const HttpServer server({.listen_address = "127.0.0.1:0"}, [](const HttpRequest& request) {
    if (request.path == "/throw") throw std::runtime_error("no luck");
    return request.path == "/empty" ? Response{} : TextResponse(404, "Not here.");
  });
  EXPECT_EQ(Ask(server, Get("/throw")).status, 500);
  EXPECT_EQ(Ask(server, Get("/empty")).status, 500);
  const RawReply reply = Ask(server, Get("/other"));
  EXPECT_EQ(reply.status, 404);
  EXPECT_EQ(reply.body, "Not here.\n");
}

TEST(HttpServer, LeavesNoDescriptorToAChildOrBehind) {
  const auto descriptors = [] { return ListDirectory("/proc/self/fd").value(); };
  const auto inheritable = [&] {
    return std::ranges::count_if(descriptors(),
                                 [](const auto& fd) { return fcntl(std::stoi(fd), F_GETFD) == 0; });
  };
  const size_t before = descriptors().size();
  const std::string inheritable_before = std::to_string(inheritable());
  {
    const HttpServer server({.listen_address = "127.0.0.1:0"},
                            [&](const auto&) { return EchoPath({std::to_string(inheritable())}); });
    EXPECT_EQ(Ask(server, Get("/")).body, inheritable_before);
  }
  EXPECT_EQ(descriptors().size(), before);
}

TEST(FindSockets, GivesTheListenerAndItsConnectionsAndNoOthers) {
  const HttpServer other = Serve("other");
  std::atomic<uint16_t> port = 0;
  const HttpServer server({.listen_address = "127.0.0.1:0"}, [&](const auto&) {
    return EchoPath({std::to_string(FindSockets({"127.0.0.1", port}).size())});
  });
  port = PortOf(server);
  EXPECT_EQ(Ask(server, Get("/")).body, "2");
}

TEST(Listening, ATakenPortIsNamedWithTheReason) {
  const HttpServer first = Serve("first");
  const std::string address = "127.0.0.1:" + std::to_string(PortOf(first));
  EXPECT_THAT([&] { HttpServer({.listen_address = address}, EchoPath); },
              ThrowsMessage<std::runtime_error>(
                  StrEq("cannot listen on " + address + ": Address already in use")));
  EXPECT_EQ(Ask(first, Get("/")).body, "first");
}

TEST(Listening, TakesAHostName) {
  const HttpServer server({.listen_address = "localhost:0"}, EchoPath);
  EXPECT_THAT(server.url(), StartsWith("http://127.0.0.1:"));
  EXPECT_EQ(Ask(server, Get("/")).status, 200);
}

TEST(Listening, TakesAnIpv6Address) {
  REQUIRE_OR_SKIP(HasIpv6Loopback(), "no IPv6 in this build or on this host");
  const HttpServer server({.listen_address = "[0:0::1]:0"}, EchoPath);
  EXPECT_THAT(server.url(), StartsWith("http://[::1]:"));
  EXPECT_EQ(Ask(server, Get("/"), {.to = "::1"}).status, 200);
}

TEST(Listening, APortAloneTakesBothFamilies) {
  REQUIRE_OR_SKIP(HasIpv6Loopback(), "no IPv6 in this build or on this host");
  const bool ran = InPrivateNetwork([] {
    const HttpServer server({.listen_address = ":0"}, EchoPath);
    EXPECT_EQ(Ask(server, Get("/"), {.to = "127.0.0.1"}).status, 200);
    EXPECT_EQ(Ask(server, Get("/"), {.to = "::1"}).status, 200);
  });
  REQUIRE_OR_SKIP(ran, "may not make a network namespace");
}

TEST(Listening, APortAloneWorksWithoutIpv6) {
  const bool ran = InPrivateNetwork([] {
    SwitchOffIpv6();
    const HttpServer server({.listen_address = ":0"}, EchoPath);
    EXPECT_THAT(server.url(), StartsWith("http://0.0.0.0:"));
    EXPECT_EQ(Ask(server, Get("/")).status, 200);
    EXPECT_THAT(
        [] { HttpServer({.listen_address = "[::1]:0"}, EchoPath); },
        ThrowsMessage<std::runtime_error>(HasSubstr(
            kHasTlsAndIpv6 ? "IPv6 is switched off" : "system's CivetWeb, without TLS and IPv6")));
  });
  REQUIRE_OR_SKIP(ran, "may not make a network namespace");
}

TEST(Listening, RefusesAMalformedAddress) {
  for (const std::string address : {"", "19835", "host", ":", ":65536", ":-1", ":80s", ":80,81",
                                    "::1:80", "[::1]", "[x]:80", "a b:80", "http://host:80"}) {
    EXPECT_THAT([&] { CheckHttpOptions({.listen_address = address}); },
                ThrowsMessage<UsageError>(
                    AllOf(StartsWith("web.listen_address"), HasSubstr("'" + address + "'"))));
  }
}

}  // namespace
}  // namespace gputally
