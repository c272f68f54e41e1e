#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <deque>

#include "base/file.h"
#include "base/usage_error.h"
#include "credentials.h"
#include "http/capabilities.h"
#include "raw_client.h"
#include "support/prometheus.h"

namespace gputally {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;
using ::testing::ThrowsMessage;
using Args = std::vector<std::string>;

constexpr char kIdentity[] =
    "tls_server_config:\n  cert_file: server.crt\n  key_file: server.key\n";
constexpr char kRequireClient[] =
    "  client_ca_file: ca.crt\n  client_auth_type: RequireAndVerifyClientCert\n";
constexpr char kAuthority[] = "basicConstraints=critical,CA:TRUE";
constexpr char kLoopback[] = "subjectAltName=IP:127.0.0.1";

class Tls : public ::testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_OR_SKIP(kHasTlsAndIpv6, "this build uses the system's CivetWeb");
    REQUIRE_OR_SKIP(FindProgram("openssl") && FindProgram("curl"), "openssl or curl is missing");
    Issue("ca", "", kAuthority);
    Issue("server", "ca", kLoopback);
  }

  // Writes NAME.crt and NAME.key, signed by ISSUER or else by itself.
  void Issue(const std::string& name, const std::string& issuer, const std::string& extension) {
    Args args = {"openssl", "req", "-x509", "-config", "/dev/null", "-nodes", "-days", "2"};
    args.insert(args.end(), {"-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"});
    args.insert(args.end(), {"-subj", "/CN=" + name, "-addext", extension});
    args.insert(args.end(), {"-keyout", name + ".key", "-out", name + ".crt"});
    if (!issuer.empty())
      args.insert(args.end(), {"-CA", issuer + ".crt", "-CAkey", issuer + ".key"});
    const Outcome outcome = RunCommand({.args = args, .directory = files_.path()});
    ASSERT_EQ(outcome.status, 0) << outcome;
  }

  std::string Content(const std::string& name) const { return ReadFile(files_ / name).value(); }

  HttpOptions Options(const std::string& config) const {
    return {.listen_address = "127.0.0.1:0", .web_config_file = files_.Write("web.yml", config)};
  }

  Outcome Curl(const HttpServer& server, Args args = {}, const std::string& ca = "ca") const {
    args.insert(args.begin(), {"curl", "-q", "-fsS", "--noproxy", "*", "--cacert", ca + ".crt",
                               server.url() + "/metrics"});
    return RunCommand({.args = args, .directory = files_.path()});
  }

  bool Serves(const HttpServer& server, const Args& args = {}, const std::string& ca = "ca") const {
    return Curl(server, args, ca).out == "/metrics";
  }

  static Args As(const std::string& name) {
    return {"--cert", name + ".crt", "--key", name + ".key"};
  }

  TempDir files_;
};

TEST_F(Tls, CipherSuitesAndTheirOrderAreTheSites) {
  const std::string suites =
      std::string(kIdentity) +
      "  cipher_suites: [TLS_AES_128_GCM_SHA256, TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,\n"
      "                  TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA]\n";
  const auto chosen = [&](const std::string& config, const std::string& offered) {
    const HttpServer server(Options(config), EchoPath);
    return Curl(server, {"-v", "--tls-max", "1.2", "--ciphers", offered}).err;
  };
  const std::string both = "ECDHE-ECDSA-AES128-SHA:ECDHE-ECDSA-AES256-GCM-SHA384";
  EXPECT_THAT(chosen(suites, both), HasSubstr("/ ECDHE-ECDSA-AES256-GCM-SHA384"));
  EXPECT_THAT(chosen(suites + "  prefer_server_cipher_suites: false\n", both),
              HasSubstr("/ ECDHE-ECDSA-AES128-SHA"));
  EXPECT_THAT(chosen(suites, "ECDHE-ECDSA-CHACHA20-POLY1305"), HasSubstr("handshake failure"));
  EXPECT_THAT(
      [&] {
        CheckHttpOptions(Options(std::string(kIdentity) +
                                 "  cipher_suites: [TLS_ECDHE_RSA_WITH_RC4_128_SHA]\n"));
      },
      ThrowsMessage<UsageError>(HasSubstr("web.yml:4: an entry of cipher_suites is")));
}

TEST_F(Tls, OnlyTheListedCurvesAreUsed) {
  const HttpServer server(Options(std::string(kIdentity) + "  curve_preferences: [CurveP384]\n"),
                          EchoPath);
  EXPECT_TRUE(Serves(server, {"--curves", "X25519:P-384"}));
  EXPECT_FALSE(Serves(server, {"--curves", "X25519"}));
}

TEST_F(Tls, ServesHttpsAndNoPlainHttp) {
  const HttpServer server(Options(kIdentity), EchoPath);
  EXPECT_THAT(server.url(), StartsWith("https://127.0.0.1:"));
  EXPECT_EQ(Ask(server, Get("/metrics")).status, 0);
  EXPECT_TRUE(Serves(server, {"--tlsv1.3"})) << Curl(server);
  EXPECT_TRUE(Serves(server, {"--tls-max", "1.2"}));
  EXPECT_THAT(Curl(server, {"--tlsv1.1", "--tls-max", "1.1", "--ciphers", "ALL:@SECLEVEL=0"}).err,
              HasSubstr("alert protocol version"));
}

TEST_F(Tls, SendsALargePageWhole) {
  const std::string page(3'000'000, 'x');
  const HttpServer server(Options(kIdentity), [&](const auto&) { return EchoPath({page}); });
  EXPECT_TRUE(Curl(server).out == page);
}

TEST_F(Tls, KeepsWithinTheGivenVersions) {
  const HttpServer server(Options(std::string(kIdentity) + "  min_version: TLS13\n"), EchoPath);
  EXPECT_TRUE(Serves(server));
  EXPECT_FALSE(Serves(server, {"--tls-max", "1.2"}));

  files_.Write("web.yml", std::string(kIdentity) + "  max_version: TLS12\n");
  EXPECT_TRUE(Serves(server));
  EXPECT_FALSE(Serves(server, {"--tlsv1.3"}));
}

TEST_F(Tls, SendsIntermediatesAndTakesPemWrittenInTheFile) {
  Issue("middle", "ca", kAuthority);
  Issue("server", "middle", kLoopback);
  const auto quoted = [](const std::string& pem) { return ::testing::PrintToString(pem); };
  const HttpServer server(Options("tls_server_config:\n  cert: " +
                                  quoted(Content("server.crt") + Content("middle.crt")) +
                                  "\n  key: " + quoted(Content("server.key"))),
                          EchoPath);
  EXPECT_TRUE(Serves(server)) << Curl(server);
}

TEST_F(Tls, ChecksClientsAgainstTheGivenCaAlone) {
  Issue("other-ca", "", kAuthority);
  Issue("client", "ca", "extendedKeyUsage=clientAuth");
  Issue("stranger", "other-ca", "extendedKeyUsage=clientAuth");
  Issue("no-client", "ca", "extendedKeyUsage=serverAuth");
  // Makes the other CA one that the system trusts.
  setenv("SSL_CERT_FILE", (files_ / "other-ca.crt").c_str(), 1);
  {
    const HttpServer server(Options(std::string(kIdentity) + kRequireClient), EchoPath);
    EXPECT_TRUE(Serves(server, As("client"))) << Curl(server, As("client"));
    EXPECT_FALSE(Serves(server));
    EXPECT_FALSE(Serves(server, {"--tls-max", "1.2"}));
    EXPECT_FALSE(Serves(server, As("stranger")));
    EXPECT_FALSE(Serves(server, As("no-client")));
  }
  unsetenv("SSL_CERT_FILE");
}

TEST_F(Tls, AnOptionalClientCertificateMustStillBeValid) {
  Issue("stranger", "", "extendedKeyUsage=clientAuth");
  const HttpServer server(
      Options(std::string(kIdentity) +
              "  client_ca_file: ca.crt\n  client_auth_type: VerifyClientCertIfGiven\n"),
      EchoPath);
  EXPECT_TRUE(Serves(server));
  EXPECT_TRUE(Serves(server, As("server")));
  EXPECT_FALSE(Serves(server, As("stranger")));
}

TEST_F(Tls, OnlyAClientThatShowsACertificateIsTrusted) {
  const HttpServer server(
      Options(std::string(kIdentity) +
              "  client_ca_file: ca.crt\n  client_auth_type: VerifyClientCertIfGiven\n"),
      EchoTrust);
  // The server's threads each serve many connections.
  for (int i = 0; i < 20; ++i) ASSERT_EQ(Curl(server, As("server")).out, "trusted");
  for (int i = 0; i < 20; ++i) ASSERT_EQ(Curl(server).out, "stranger");
  EXPECT_EQ(Curl(HttpServer(Options(kIdentity), EchoTrust), As("server")).out, "stranger");
}

TEST_F(Tls, AdmitsOnlyTheListedClientNames) {
  Issue("by-name", "ca", "subjectAltName=DNS:a.test,DNS:prometheus.test");
  Issue("by-address", "ca", "subjectAltName=IP:fd00::7");
  Issue("nameless", "ca", "extendedKeyUsage=clientAuth");
  Issue("self-made", "", "subjectAltName=DNS:prometheus.test");
  const HttpServer server(Options(std::string(kIdentity) + kRequireClient +
                                  "  client_allowed_sans: [prometheus.test, 'fd00::7']\n"),
                          EchoPath);
  EXPECT_TRUE(Serves(server, As("by-name")));
  EXPECT_TRUE(Serves(server, As("by-address")));
  for (const char* name : {"server", "nameless", "self-made"}) {
    EXPECT_FALSE(Serves(server, As(name))) << name;
  }
}

TEST_F(Tls, PicksUpARenewedCertificateOnceItsKeyIsThere) {
  const HttpServer server(Options(kIdentity), EchoPath);
  Issue("new-ca", "", kAuthority);
  Issue("renewed", "new-ca", kLoopback);

  files_.Write("server.crt", Content("renewed.crt"));
  EXPECT_TRUE(Serves(server, {}, "ca"));
  files_.Write("server.key", Content("renewed.key"));
  EXPECT_TRUE(Serves(server, {}, "new-ca"));
  EXPECT_FALSE(Serves(server, {}, "ca"));
}

TEST_F(Tls, FollowsTheClientCaButNeverDropsTheCheck) {
  Issue("new-ca", "", kAuthority);
  Issue("client", "new-ca", "extendedKeyUsage=clientAuth");
  const HttpServer server(Options(std::string(kIdentity) + kRequireClient), EchoPath);
  EXPECT_FALSE(Serves(server, As("client")));
  files_.Write("ca.crt", Content("ca.crt") + Content("new-ca.crt"));

  for (const char* config : {"", kIdentity}) {
    EXPECT_TRUE(Serves(server, As("client")));
    files_.Write("web.yml", config);
    EXPECT_FALSE(Serves(server));
  }
}

TEST_F(Tls, SilentAndHalfMadeHandshakesAreOutlasted) {
  const HttpServer server(Options(kIdentity), EchoPath);
  std::deque<RawClient> clients;
  for (int i = 0; i < 500; ++i) clients.emplace_back(server);
  clients.front().Send("\x16\x03\x01");
  EXPECT_TRUE(Serves(server));
  EXPECT_EQ(clients.front().Read().status, 0);
}

TEST_F(Tls, SaysWhatIsWrongWithASetting) {
  const std::string identity = kIdentity;
  const auto pair = [](const std::string& certificate, const std::string& key) {
    return "tls_server_config:\n  cert_file: " + certificate + "\n  key_file: " + key;
  };
  files_.Write("cut.crt", Content("server.crt") + Content("ca.crt").substr(0, 200));
  RunCommand({.args = {"openssl", "pkey", "-in", "server.key", "-aes128", "-passout", "pass:word",
                       "-out", "locked.key"},
              .directory = files_.path()});
  const std::pair<std::string, std::string> cases[] = {
      {pair("gone.crt", "server.key"),
       ":2: cert_file " + files_ / "gone.crt cannot be read: No such"},
      {pair("server.key", "server.key"), "server.key holds no certificate"},
      {pair("cut.crt", "server.key"), "cut.crt holds a damaged certificate"},
      {pair("server.crt", "ca.key"), "ca.key is not the certificate's key"},
      {pair("server.crt", "locked.key"), "locked.key holds no unencrypted private key"},
      {identity + "  cert: x", "cert_file and cert are both set"},
      {identity + "  min_version: TLS10", "web.yml:4: min_version is 'TLS10'"},
      {identity + "  min_version: TLS13\n  max_version: TLS12", "min_version is above max_version"},
      {identity + "  client_ca_file: ca.crt", "a client CA that nothing uses"},
      {identity + "  client_auth_type: RequireAndVerifyClientCert", "needs client_ca_file"},
      {identity + "  client_auth_type: RequireAnyClientCert", "is 'RequireAnyClientCert', but"},
      {identity + "  client_allowed_sans: [a]", "client_allowed_sans needs client_auth_type"},
      {identity + kRequireClient + "  client_allowed_sans: []", "must be a list of one name"},
  };
  for (const auto& [config, message] : cases) {
    const HttpOptions options = Options(config);
    EXPECT_THAT([&] { CheckHttpOptions(options); }, ThrowsMessage<UsageError>(HasSubstr(message)));
  }
}

TEST_F(Tls, PrometheusScrapesWithACertificateAndAPassword) {
  REQUIRE_PROMETHEUS();
  Issue("client", "ca", "extendedKeyUsage=clientAuth");
  const HttpOptions options = Options(std::string(kIdentity) + kRequireClient +
                                      "basic_auth_users:\n  prometheus: " + BcryptHash("secret"));
  const Outcome check = Promtool({"check", "web-config", options.web_config_file});
  EXPECT_EQ(check.status, 0) << check;

  const auto page = MakeDocument("text/plain; version=0.0.4; charset=utf-8",
                                 "# " + std::string(5000, 'x') + "\nanswer 42\n");
  const HttpServer server(options, [&](const auto&) { return Response{200, page}; });
  const Prometheus prometheus(
      {.ports = {PortOf(server)},
       .interval = "1s",
       .job_config = "scheme: https\nbasic_auth: {username: prometheus, password: secret}\n"
                     "tls_config: {ca_file: " +
                     files_ / "ca.crt" + ", cert_file: " + files_ / "client.crt" +
                     ", key_file: " + files_ / "client.key" + "}\n"});
  EXPECT_TRUE(Eventually([&] { return prometheus.Value("answer") == 42; })) << prometheus.Targets();
}

}  // namespace
}  // namespace gputally
