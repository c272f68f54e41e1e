// The calls, requests and files that each release took are still taken.

#include <fmt/core.h>

#include "base/text.h"
#include "e2e/harness/checks.h"
#include "e2e/harness/clients.h"
#include "e2e/harness/release.h"

namespace gputally {
namespace {

using testing::HasSubstr;

// The text before and after the first `separator`; the latter is empty if there is none.
std::pair<std::string, std::string> Cut(const std::string& text, std::string_view separator) {
  const size_t at = text.find(separator);
  return {text.substr(0, at), at == std::string::npos ? "" : text.substr(at + separator.size())};
}

struct Setting {
  explicit Setting(const std::string& line) {
    std::tie(key, yaml) = Cut(line, " ");
    std::tie(flag, yaml) = Cut(yaml, " ");
    std::tie(variable, yaml) = Cut(yaml, " ");
    text = yaml.starts_with('"') ? yaml.substr(1, yaml.size() - 2) : yaml;
  }

  // Its line in the output of check-config.
  std::string From(const std::string& origin) const {
    return fmt::format(" {}: {}  # from {}", key.substr(key.rfind('.') + 1), yaml, origin);
  }

  std::string key, flag, variable, yaml, text;
};

class ReleasedInputs : public testing::TestWithParam<Release> {
 protected:
  ReleasedInputs() {
    for (const char* file : {"every-key.yaml", "web.yml"}) {
      node_.files().Write(file, GetParam().File(file));
    }
    node_.files().Write("token", std::string(32, 't'));
    node_.files().Write("client.yml", "{}");
    for (const std::string& line : GetParam().Lines("settings.txt")) settings_.emplace_back(line);
  }

  static DaemonOptions WithPool() {
    return {.settings = {{"scheduler.pools", "{dpu: {devices: 4}}"}}};
  }

  Command Call(const std::string& line, std::vector<std::string> env = {}) const {
    env.insert(env.begin(), "GPUTALLY_CONFIG_FILE=/dev/null");
    Command command{.args = {Binary()}, .env = env, .directory = node_.files().path()};
    std::vector<std::string>& args = command.args;
    for (const std::string_view word : Split(line, " ")) {
      if (word == "@SETTINGS@") {
        for (const Setting& setting : settings_) args.push_back(setting.flag + "=" + setting.text);
      } else if (word == "@CLIENT@") {
        args.insert(args.end(),
                    {"--config.file", "/dev/null", "--control.socket", "run/gputally.sock"});
      } else {
        args.emplace_back(word);
      }
    }
    return command;
  }

  FakeNode node_{{.gpus = 2}};
  std::vector<Setting> settings_;
};
INSTANTIATE_TEST_SUITE_P(, ReleasedInputs, testing::ValuesIn(Release::All()));

TEST_P(ReleasedInputs, EverySettingIsTakenAsKeyFlagAndVariable) {
  std::vector<std::string> variables;
  variables.reserve(settings_.size());
  for (const Setting& setting : settings_)
    variables.push_back(setting.variable + "=" + setting.text);
  const Outcome by_key = RunCommand(Call("check-config", {"GPUTALLY_CONFIG_FILE=every-key.yaml"}));
  const Outcome by_flag = RunCommand(Call("check-config @SETTINGS@"));
  const Outcome by_variable = RunCommand(Call("check-config", variables));
  for (const Outcome& outcome : {by_key, by_flag, by_variable}) {
    ASSERT_EQ(outcome.status, 0) << outcome;
  }
  for (const Setting& setting : settings_) {
    EXPECT_THAT(by_key.out, HasSubstr(setting.From("every-key.yaml:")));
    EXPECT_THAT(by_flag.out, HasSubstr(setting.From(setting.flag + "\n")));
    EXPECT_THAT(by_variable.out, HasSubstr(setting.From(setting.variable + "\n")));
  }
}

TEST_P(ReleasedInputs, TheShippedConfigurationServes) {
  EXPECT_TRUE(AllAreUp(Daemon(node_, {.config = GetParam().File("shipped.yaml")}), 2));
}

// Daemons are upgraded while jobs run.
TEST_P(ReleasedInputs, TheLeaseFileLoads) {
  FakeNode node;
  const Process holder({.args = {"sleep", "1000"}});
  node.files().Write(kLeaseFile, GetParam().LeaseFile(node.gpu(0), holder));
  const Daemon daemon(node);
  EXPECT_THAT(daemon.Run({"status"}).out,
              HasSubstr("exclusive lease of ada slurm_job=501, 20 GiB"));
  EXPECT_THAT(RunBriefly(daemon), Fails(125, "leased exclusively"));
  EXPECT_TRUE(daemon.Grows("gputally_owner_held_seconds_total", {{"user", "ada"}}, 0.2));
}

TEST_P(ReleasedInputs, EveryCommandRunsWithItsFlags) {
  const Daemon daemon(node_, WithPool());
  for (const std::string& line : GetParam().Lines("commands.txt")) {
    SCOPED_TRACE(line);
    const auto [call, outcome] = Cut(line, " -> ");
    const auto [status, text] = Cut(outcome, " ");
    Process process(Call(call, {"GPUTALLY_CONTROL_SOCKET=" + daemon.socket()}));
    const auto output = [&] { return process.out() + process.err(); };
    if (status == "stays") {
      const testing::Matcher<std::string> has_text = HasSubstr(text);
      EXPECT_TRUE(Eventually([&] { return !process.Running() || has_text.Matches(output()); }));
      EXPECT_TRUE(process.Running()) << output();
    } else {
      EXPECT_EQ(process.Wait(), std::stoi(status)) << output();
    }
    EXPECT_THAT(output(), HasSubstr(text));
  }
}

TEST_P(ReleasedInputs, EveryRouteAnswers) {
  const Daemon daemon(node_);
  for (const std::string& line : GetParam().Lines("routes.txt")) {
    const auto [path, type] = Cut(line, " ");
    for (const char* method : {"GET", "HEAD"}) {
      HttpReply reply = HttpFetch(daemon.port(), {.method = method, .path = path});
      EXPECT_EQ(reply.status, 200) << method << ' ' << path;
      EXPECT_THAT(reply.headers["content-type"], testing::StartsWith(type)) << path;
    }
  }
}

TEST_P(ReleasedInputs, EverySocketRequestGetsItsReply) {
  node_.gpu(1).AddProcess({.pid = 100});
  const Daemon daemon(node_, WithPool());
  Line connection(daemon.socket());
  for (std::string line : GetParam().Lines("socket.txt")) {
    while (line.find("@UUID@") != std::string::npos) {
      line = Replaced(line, "@UUID@", node_.gpu(0).uuid());
    }
    const auto [request, reply] = Cut(line, " -> ");
    EXPECT_THAT(connection.Ask(request), testing::MatchesRegex(reply)) << request;
  }
}

}  // namespace
}  // namespace gputally
