// Plants a marker in every input that can carry a name, and looks for it in every answer. The
// daemon itself lists its routes, requests and commands, so a new one is covered with no change
// here.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>
#include <future>
#include <optional>
#include <set>

#include "base/text.h"
#include "e2e/harness/clients.h"
#include "support.h"
#include "support/eventually.h"
#include "support/http_client.h"
#include "support/require.h"
#include "support/spelling.h"

namespace gputally::privacy_test {
namespace {

using testing::Gt;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr char kTrusted[] = "Authorization: Bearer open-sesame";
constexpr char kAllKeys[] = "user,account,slurm_job,array_task,namespace,pod,container,unit";

// What a trusted client must find, which shows that each marker has got in.
const std::set<std::string>& Planted() {
  static const std::set<std::string> kMarkers = {
      "zqpast",    "zqpastaccount", "3917001", "zquser",   "zqaccount", "3917002",
      "3917003_4", "zqns",          "zqpod",   "zqbox",    "3917004",   "3917005",
      "zqunit",    "3917006",       "61200",   "zqreason", "3917007",   "feedfacecafe"};
  return kMarkers;
}

// Any word that starts like a marker counts as one. The digits of a fraction do not.
std::set<std::string> MarkersIn(const std::string& text) {
  std::set<std::string> found;
  for (std::string_view word : Split(text, " \t\r\n\"'<>=,;:/{}[]()\\-")) {
    if (word.starts_with("zq")) word = word.substr(0, word.find('.'));
    const bool is_number = word.starts_with("391700") && (word.size() == 7 || word[7] == '_');
    if (is_number || word.starts_with("zq") || Planted().contains(std::string(word)))
      found.emplace(word);
  }
  return found;
}

// The first words of the lines from `heading` to the next blank line.
std::vector<std::string> ListedUnder(const std::string& heading, const std::string& text) {
  const size_t start = text.find(heading) + heading.size();
  const std::string list = text.substr(start, text.find("\n\n", start) - start);
  std::vector<std::string> names;
  for (const std::string_view line : Split(list, "\n"))
    names.emplace_back(Split(line, " ").front());
  return names;
}

class Leaks : public testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_ROOT();
    FakeNode& node = site.node;
    site.Configure({{"web.token_file", node.files().Write("token", "open-sesame\n")}});
    // A job that is only in the store, and whose program raised an Xid.
    node.files().Write("jobs/0", "3917001 user=zqpast account=zqpastaccount\n");
    {
      DaemonOptions open = site.options;
      open.settings["owners.visibility"] = "all";
      const Daemon earlier(node, open);
      ASSERT_TRUE(earlier.Eventually(kUsageHeld, {{"user", "zqpast"}}, Gt(0)));
      node.LogXid(node.gpu(0), 13, "pid=3917007, name=zqprogram, fault");
      ASSERT_TRUE(earlier.EventuallyLogs("on it: zqpast"));
    }
    node.files().Write("jobs/0", "3917002 user=zquser account=zqaccount array_task=3917003_4\n");
    node.files().Write("jobs/zqfile", "3917008 zqnonsense\n");
    const std::string pod = "11111111-2222-3333-4444-555555555555";
    const std::string box(64, 'c');
    node.AddPod("zqns", "zqpod", pod, "zqbox", box);
    int pid = 3917006;
    for (const std::string& cgroup :
         {fmt::format("0::/kubepods/pod{}/{}", pod, box), InJob(3917005),
          std::string("0::/system.slice/zqunit.service"),
          "0::/docker/feedfacecafe" + std::string(52, '0')}) {
      node.AddProcess({.pid = pid, .uid = 3917004, .cgroup = cgroup, .name = "zqprogram"});
      node.gpu(1).AddProcess({.pid = pid++, .busy = 0.2});
    }
    node.gpu(1).SetBusy(0.8);
    node.AddProcess({.pid = 100, .uid = kBob});
    node.gpu(1).AddProcess({.pid = 100});

    daemon.emplace(node, site.options);
    holder.emplace(*daemon, std::vector<std::string>{"--exclusive"}, kAda);
    ASSERT_EQ(holder->Gpus(), node.gpu(2).uuid());
    waiter.emplace(*daemon, std::vector<std::string>{"--exclusive", "--wait"}, kAda);
    ASSERT_TRUE(waiter->Waits());
    ASSERT_TRUE(Eventually([&] { return MarkersIn(Get("/metrics", true)).contains("zqunit"); }));
    // A process is listed before its first bill.
    ASSERT_TRUE(
        Eventually([&] { return site.Run({"report"}).out.find("61201") != std::string::npos; }));
    node.LogXid(node.gpu(1), 48, "pid=3917007, name=zqprogram, fault");
    ASSERT_TRUE(daemon->EventuallyLogs("unfit, xid 48"));
    ASSERT_EQ(site.Run({"drain", "0", "--reason", "zqreason spilled tea"}).status, 0);
    ASSERT_TRUE(Eventually([&] { return MarkersIn(Get("/-/check", true)).contains("zqreason"); }));
  }

  std::string Get(const std::string& path, bool trusted) const {
    return HttpGet(daemon->port(), path,
                   trusted ? std::vector<std::string>{kTrusted} : std::vector<std::string>())
        .body;
  }

  // A word in capitals, as in /job/ID, is given a job's id.
  std::string AllPages(bool trusted) const {
    const std::vector<std::string> paths = ListedUnder("All pages:\n", Get("/none", trusted));
    EXPECT_GT(paths.size(), 20U);
    std::string all;
    for (const std::string& path : paths) {
      const size_t capital = path.find_first_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
      const std::string asked =
          capital == std::string::npos ? path : path.substr(0, capital) + "3917002";
      all += Without("3917002", asked, Get(asked, trusted));
      if (!path.starts_with("/api/") && path != "/jobs") continue;
      for (const std::string& query :
           {std::string("?id=3917002"), std::string("?q=3917002"), fmt::format("?by={}", kAllKeys)})
        all += Without("3917002", query, Get(path + query, trusted));
    }
    return all;
  }

  // An answer may repeat what it was asked.
  static std::string Without(const std::string& marker, const std::string& question,
                             std::string answer) {
    while (question.find(marker) != std::string::npos && answer.find(marker) != std::string::npos)
      answer = Replaced(answer, marker, "asked");
    return answer + '\n';
  }

  std::string AllRequests(uid_t uid) const {
    // The kernel notes the credentials of the thread that connects.
    Line line = std::async(std::launch::async, [&] {
                  EXPECT_EQ(syscall(SYS_setresuid, -1, uid, -1), 0);
                  return Line(daemon->socket());
                }).get();
    const std::string list = line.Ask("none");
    std::string all;
    int requests = 0;
    for (const std::string_view name :
         Split(std::string_view(list).substr(list.find(" are ") + 5), ", ")) {
      ++requests;
      for (const std::string& words :
           {std::string(), std::string("processes"), std::string("0"), std::string("id=3917002"),
            std::string("user=zqpast"), std::string("gpus=3"), fmt::format("by={}", kAllKeys)}) {
        const std::string answer = line.Ask(fmt::format("{} {}", name, words));
        all += Without("zqpast", words, Without("3917002", words, answer));
      }
    }
    EXPECT_GT(requests, 12);
    return all;
  }

  std::string AllCommands(uid_t uid) const {
    const std::string help = site.Run({"--help"}).out;
    std::vector<std::string> names;
    for (const std::string_view line :
         Split(std::string_view(help).substr(0, help.find("Examples:")), "\n")) {
      if (line.starts_with(' ')) names.emplace_back(Split(line, " ").front());
    }
    EXPECT_GT(names.size(), 15U);
    std::string all;
    for (const std::string& name : names) {
      if (name == "serve") continue;
      for (std::vector<std::string> args : {std::vector<std::string>(),
                                            {"--json"},
                                            {"3917002"},
                                            {"--by", kAllKeys},
                                            {"--gpus", "3", "true"}}) {
        const std::string question = Join(args, " ");
        args.insert(args.begin(), name);
        const Outcome outcome = RunCommand(As(uid, site.Call(args)));
        all += Without("3917002", question, outcome.out + outcome.err);
      }
    }
    return all;
  }

  Site site{{{"owners.visibility", "own"}, {"compat.dcgm", "true"}, {"collect.interval", "500ms"}},
            3};
  std::optional<Daemon> daemon;
  std::optional<HeldJob> holder;
  std::optional<HeldJob> waiter;
};

TEST_F(Leaks, AStrangerGetsNoNameOnAnyRoute) {
  std::set<std::string> found;
  EXPECT_TRUE(Eventually([&] {
    found.merge(MarkersIn(AllPages(/*trusted=*/true) + site.Run({"status"}).out));
    return std::ranges::includes(found, Planted());
  })) << testing::PrintToString(found);

  EXPECT_THAT(MarkersIn(AllPages(/*trusted=*/false)), IsEmpty());
  EXPECT_THAT(Get("/-/check", false), HasSubstr("unfit: GPU 0: drained; GPU 1: xid 48"));
  EXPECT_THAT(Get("/", false), HasSubstr("add your network to web.trusted"));
  EXPECT_THAT(Get("/", true), Not(HasSubstr("web.trusted")));
  EXPECT_EQ(HttpGet(daemon->port(), "/usage-week-by-user.csv").status, 403);

  // It gets all else, and each GPU's state as it is.
  const auto keys = [](const Scrape& page) {
    std::set<std::string> names;
    for (const ScrapedSeries& series : page.series()) {
      if (series.name.starts_with("gputally_owner_") ||
          series.name.starts_with("gputally_usage_") ||
          series.name.starts_with("gputally_month_")) {
        continue;
      }
      names.insert(series.name.starts_with("DCGM_") ? series.name : series.Key());
    }
    return names;
  };
  EXPECT_TRUE(
      Eventually([&] { return keys(daemon->Page()) == keys(Scrape(Get("/metrics", true))); }));
  EXPECT_EQ(daemon->Value(kWithheld), 1);
  EXPECT_THAT(Get("/metrics", false),
              Not(testing::ContainsRegex("\ngputally_(owner|usage|month)_")));
}

TEST_F(Leaks, AnotherUserGetsNoNameFromAnyRequestCommandOrFile) {
  EXPECT_THAT(MarkersIn(AllCommands(kBob)), IsEmpty());
  EXPECT_THAT(MarkersIn(AllRequests(kBob)), IsEmpty());

  for (const char* marker : {"zquser", "zqreason", "61200"}) {
    const std::vector<std::string> names = site.FilesWith(marker);
    EXPECT_THAT(names, Not(IsEmpty())) << marker;
    for (const std::string& name : names) {
      const Outcome read = RunCommand({.args = {"cat", "var/" + name, "run/" + name},
                                       .uid = kBob,
                                       .directory = site.node.files().path()});
      EXPECT_EQ(read.out, "") << name;
    }
  }
}

TEST_F(Leaks, AUserStillSeesTheirOwn) {
  const auto says = [&](uid_t uid, const std::vector<std::string>& args) {
    return RunCommand(As(uid, site.Call(args))).out;
  };
  for (const char* command : {"status", "report", "job", "events"})
    EXPECT_THAT(says(kBob, {command}), HasSubstr("61201")) << command;
  EXPECT_THAT(says(kBob, {"report"}), HasSubstr("Only your own usage"));
  EXPECT_THAT(says(kAda, {"status"}), HasSubstr("lease of 61200"));
  EXPECT_THAT(says(3917004, {"job", "3917005"}), HasSubstr("3917004"));
  EXPECT_THAT(says(3917004, {"job", "3917005", "--json"}), Not(HasSubstr("61201")));
  // Another's job and no job at all get the same answer.
  const auto refusal = [&](const char* id) {
    return Replaced(RunCommand(As(kBob, site.Call({"job", id}))).err, id, "ID");
  };
  EXPECT_EQ(refusal("3917002"), refusal("5"));
  EXPECT_THAT(says(0, {"report"}), HasSubstr("zqpast"));
}

}  // namespace
}  // namespace gputally::privacy_test
