// Commands on a login node, which ask the nodes themselves.

#include <csignal>

#include "e2e/cluster/support.h"
#include "support/require.h"

namespace gputally::cluster_test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class ClusterDetail : public testing::Test {
 protected:
  void Start(int nodes) {
    while (std::cmp_less(members.size(), nodes)) members.emplace_back(members.size() + 1);
    for (Member& member : members) member.Start();
    login.Configure("cluster.nodes: " + HostList(members));
  }

  std::deque<Member> members;
  LoginNode login;
};

TEST_F(ClusterDetail, AJobOnTwoOfThreeNodesHasOneReceiptOneLineAndCountsOnce) {
  Start(3);
  ASSERT_TRUE(members[0].StartJob(0, "910 user=ada account=physics"));
  ASSERT_TRUE(members[0].StartJob(1, "910 user=ada account=physics"));
  ASSERT_TRUE(members[1].StartJob(1, "910 user=ada account=physics"));
  ASSERT_TRUE(members[2].StartJob(0, "911 user=root account=chem"));
  members[1].node.LogXid(members[1].node.gpu(1), 48);
  ASSERT_TRUE(members[1].daemon->EventuallyLogs("unfit, xid 48"));

  const Outcome status = login.Run({"status"});
  EXPECT_THAT(status, IsComplete());
  EXPECT_THAT(status.out, AllOf(HasSubstr("6 GPUs on 3 nodes: 2 free"), HasSubstr("1 unfit"),
                                HasSubstr("ada")));
  EXPECT_EQ(Json::parse(login.Run({"status", "--json"}).out)["nodes"].size(), 3U);
  EXPECT_THAT(login.Run({"events"}).out, AllOf(HasSubstr(members[1].name()), HasSubstr("48")));
  for (const Member& member : members) ASSERT_TRUE(member.EndJobs());

  const Outcome receipt = login.Run({"job", "910"});
  EXPECT_THAT(receipt, IsComplete());
  EXPECT_THAT(receipt.out, AllOf(HasSubstr("ada, physics: 2 nodes, 3 GPUs"), HasSubstr("Xid 48"),
                                 Not(HasSubstr(members[2].name()))));
  double held = 0;
  const Json gpus = Json::parse(login.Run({"job", "910", "--json"}).out)["gpus"];
  for (const Json& gpu : gpus) held += gpu["held_seconds"].get<double>();

  const Json rows = Json::parse(login.Run({"report", "--user=ada", "--format=json"}).out);
  ASSERT_EQ(rows.size(), 1U) << rows;
  EXPECT_NEAR(rows[0]["held_seconds"], held, 0.01);
  EXPECT_EQ(rows[0]["jobs"], 1);
  EXPECT_EQ(BillIn(login.Run({"report", "--by=node", "--account=chem", "--format=json"}), "node")
                .begin()
                ->first,
            members[2].name());
  EXPECT_THAT(login.Run({"report", "--sort=held", "--top=1"}).out,
              AllOf(HasSubstr("ada"), Not(HasSubstr("root"))));

  const Json jobs = Json::parse(login.Run({"jobs", "--user=ada", "--json"}).out);
  ASSERT_EQ(jobs.size(), 1U) << jobs;
  EXPECT_EQ(jobs[0]["gpus"], 3);
  EXPECT_THAT(jobs[0]["finding"], HasSubstr("GPU 1 became unfit"));
  EXPECT_THAT(login.Run({"job", "999"}), Fails(1, "999"));
  REQUIRE_ROOT();
  EXPECT_THAT(login.Run({"jobs", "--user=me"}).out,
              AllOf(HasSubstr("911"), Not(HasSubstr("910 "))));
}

TEST_F(ClusterDetail, ASilentNodeIsNamedAndTheRestIsPrinted) {
  Start(3);
  ASSERT_TRUE(members[0].StartJob(0, "910 user=ada"));
  const std::string gone = members[1].name();
  members[1].daemon.reset();
  kill(members[2].daemon->pid(), SIGSTOP);
  for (const std::string command : {"status", "job 910", "jobs", "report", "events"}) {
    const std::vector<std::string_view> words = Split(command, " ");
    std::vector<std::string> args(words.begin(), words.end());
    args.emplace_back("--timeout=3s");
    const Outcome outcome = login.Run(args);
    EXPECT_THAT(outcome, AllOf(Lacks(gone), Lacks(members[2].name()))) << command;
    EXPECT_THAT(outcome.out, HasSubstr(command == "events" ? "" : "ada")) << command;
    if (command == "status") kill(members[2].daemon->pid(), SIGKILL);
  }
  members[2].daemon->Stop(SIGKILL);
  // The job may have run on a node that is silent.
  EXPECT_THAT(login.Run({"job", "999"}), Lacks(gone));
}

TEST_F(ClusterDetail, ANodeWithoutGpusOrWithTwoNamesIsNoNoise) {
  members.emplace_back(1);
  members.emplace_back(2, /*gpus=*/0).node.RemoveLibrary();
  Start(2);
  ASSERT_TRUE(members[0].StartJob(0, "910 user=ada"));
  ASSERT_TRUE(members[0].EndJobs());
  const Bill own = BillIn(members[0].daemon->Run({"report", "--format=json"}), "user");
  login.Configure(
      fmt::format("cluster.nodes: {},localhost:{}", HostList(members), members[0].daemon->port()));
  const Outcome report = login.Run({"report", "--format=json"});
  EXPECT_THAT(report, IsComplete());
  EXPECT_THAT(BillIn(report, "user"), IsBill(own));
  const Outcome status = login.Run({"status"});
  EXPECT_THAT(status, IsComplete());
  EXPECT_THAT(status.out, HasSubstr("2 GPUs on 1 node:"));
}

TEST_F(ClusterDetail, NamesNeedTrustWhichATokenGives) {
  Member& member = members.emplace_back(1);
  member.options.settings["owners.visibility"] = "own";
  member.options.settings["web.token_file"] = member.node.files().Write("token", "sesame\n");
  Start(1);
  ASSERT_TRUE(member.StartJob(0, "910 user=ada"));
  for (const char* command : {"status", "jobs", "report"}) {
    const Outcome outcome = login.Run({command});
    EXPECT_THAT(outcome, Lacks("names are withheld")) << command;
    EXPECT_THAT(outcome.out, Not(HasSubstr("ada"))) << command;
  }
  EXPECT_THAT(login.Run({"status"}).out, HasSubstr("1 free"));

  login.files().Write("token", "\xEF\xBB\xBFsesame\r\n");
  for (const char* credentials :
       {"nodes: {bearer_token: sesame}", "nodes: {authorization: {credentials_file: token}}",
        "nodes: {http_headers: {Authorization: {values: [Bearer sesame]}}}"}) {
    login.Configure(fmt::format("cluster.nodes: {}\ncluster.http_config_file: {}", member.name(),
                                login.files().Write("http.yaml", credentials)));
    const Outcome outcome = login.Run({"job", "910"});
    EXPECT_THAT(outcome, IsComplete()) << credentials;
    EXPECT_THAT(outcome.out, HasSubstr("ada")) << credentials;
  }
  login.files().Write("http.yaml", "prometheus: {bearer_token: sesame}");
  EXPECT_THAT(login.Run({"job", "910"}), Lacks("names are withheld"));
  login.files().Write("http.yaml", "nodes: {bearer_tokn: sesame}");
  EXPECT_THAT(login.Run({"status"}), Fails(2, "http.yaml:1: bearer_tokn"));
}

TEST_F(ClusterDetail, TlsChecksBothEndsAndCarriesAPassword) {
  REQUIRE_OR_SKIP(FindProgram("openssl").has_value(), "openssl is missing");
  const std::string& files = login.files().path();
  ASSERT_EQ(RunCommand({.args = {"openssl", "req", "-x509", "-config", "/dev/null", "-nodes",
                                 "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-subj",
                                 "/CN=site", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout",
                                 "site.key", "-out", "site.crt"},
                        .directory = files})
                .status,
            0);
  Member& member = members.emplace_back(1);
  member.options.wait_until_ready = false;
  member.options.settings["web.config.file"] = login.files().Write("web.yml", R"(
tls_server_config:
  {cert_file: site.crt, key_file: site.key, client_ca_file: site.crt, client_auth_type: RequireAndVerifyClientCert}
basic_auth_users: {prometheus: $2b$04$JkqUA0S4.YiFIzuyOZ2wzuzTD0OUEG4Wb5WhiSRnQ8yd4M9G5uT8q})");
  Start(1);
  const auto status = [&](const std::string& tls, const std::string& password) {
    const std::string config = fmt::format(
        "nodes:\n  scheme: https\n  tls_config: {{{}}}\n  basic_auth: {{username: prometheus, "
        "password: {}}}",
        tls, password);
    return login.Run({"status", "--timeout=40s",
                      "--cluster.http-config-file=" + login.files().Write("http.yaml", config)});
  };
  const std::string identity = "cert_file: site.crt, key_file: site.key";
  EXPECT_TRUE(Eventually([&] {
    return status("ca_file: site.crt, " + identity, "secret").out.find("2 GPUs on 1 node") !=
           std::string::npos;
  })) << status("ca_file: site.crt, " + identity, "secret");
  EXPECT_THAT(status("ca_file: site.crt, " + identity, "wrong"), Lacks("wants a password"));
  EXPECT_THAT(status(identity, "secret"), Lacks("certificate"));
  EXPECT_THAT(status("ca_file: site.crt", "secret"), Lacks("no answer"));
}

TEST_F(ClusterDetail, AGpuNodeAnswersForItselfUnlessToldOtherwise) {
  Start(2);
  const std::string nodes = "--cluster.nodes=" + HostList(members);
  EXPECT_THAT(members[0].daemon->Run({"status", nodes}).out, Not(HasSubstr("2 nodes")));
  EXPECT_THAT(members[0].daemon->Run({"status", nodes, "--cluster"}).out, HasSubstr("2 nodes"));
  EXPECT_THAT(login.Run({"status", "--nodes", members[1].name()}).out, HasSubstr("on 1 node:"));
  EXPECT_THAT(login.Run({"status", "--nodes=n[3-1]"}), Fails(2, "'3-1' is no range"));
  login.Configure("");
  EXPECT_THAT(login.Run({"status", "--cluster"}), Fails(2, "no cluster is configured"));
}

}  // namespace
}  // namespace gputally::cluster_test
