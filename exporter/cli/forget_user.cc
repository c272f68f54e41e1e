// gputally forget-user.

#include <fmt/core.h>

#include <cctype>
#include <iostream>
#include <string>
#include <vector>

#include "base/text.h"
#include "base/usage_error.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "control/client.h"
#include "record/json.h"
#include "record/user_traces.h"

namespace gputally {
namespace {

// Rewriting a large database takes longer than other requests may.
UserTraces AskToForget(const Settings& settings, const std::string& step, const std::string& user) {
  std::vector<std::string> request = {"forget-user", step};
  for (const std::string_view word : Split(user, " ")) request.emplace_back(word);
  ControlClient client(settings.control.socket);
  client.Send(request);
  return ParseJson<UserTraces>(client.Receive(Time::max()).value_or(ControlClient::Reply()).text);
}

std::string Changes(const std::string& user, const UserTraces& traces) {
  if (traces.jobs + traces.events + traces.counters == 0) {
    return fmt::format(
        "The record has no user '{}'. Its files will still be cleared of remnants.\n",
        Printable(user));
  }
  return fmt::format(
      "This blanks the user '{}' in {} job(s), of {:.2f} GPU-hours, and in {} event(s).\n"
      "It removes {} set(s) of usage_ counters. Accounts and namespaces keep their hours in "
      "reports.\n"
      "It cannot be undone.\n",
      Printable(user), traces.jobs, traces.held_seconds / 3600, traces.events, traces.counters);
}

// For PromQL, inside a shell's single quotes.
std::string QuotedForPrometheus(const std::string& user) {
  std::string quoted = "\"";
  for (const unsigned char c : user) {
    const bool is_plain = std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-' || c == '@';
    quoted += is_plain ? std::string(1, static_cast<char>(c)) : fmt::format("\\x{:02x}", c);
  }
  return quoted + '"';
}

std::string Remains(const std::string& user, const UserTraces& traces) {
  std::string text = "The name may remain in:\n";
  const auto add = [&](const char* place, const std::vector<std::string>& found) {
    text += fmt::format("- {}: {}\n", place, found.empty() ? "none here contains it" : "");
    for (const std::string& each : found) text += fmt::format("    {}\n", Printable(each, 400));
  };
  add("other labels, though a job's id, a pod or a unit can also point to a person", traces.labels);
  add("free text, such as the reason for a drain", traces.texts);
  text += traces.files.empty() ? "- files that were set aside: there are none\n"
                               : "- files that were set aside, until you remove them:\n";
  for (const std::string& file : traces.files)
    text += fmt::format("    {}\n", Printable(file, 400));
  return text + fmt::format(
                    "- the journal, which has the events that gputally logged\n"
                    "- backups, and the records of other nodes\n"
                    "- Prometheus. With --web.enable-admin-api, this deletes the user's series. "
                    "Send the bills of the\n"
                    "  last three months first, since nodes that have left cannot give these hours "
                    "again:\n"
                    "    curl http://PROMETHEUS:9090/api/v1/admin/tsdb/delete_series "
                    "--data-urlencode 'match[]={{__name__=~\".*gputally.*\",user={}}}'\n"
                    "    curl -X POST http://PROMETHEUS:9090/api/v1/admin/tsdb/clean_tombstones\n",
                    QuotedForPrometheus(user));
}

bool IsConfirmed() {
  Print("Go on? [y/N] ");
  std::string answer;
  std::getline(std::cin, answer);
  answer = LowerCase(Trim(answer));
  return answer == "y" || answer == "yes";
}

}  // namespace

int ForgetUser(const Settings& settings, const std::string& user, bool confirmed) {
  if (Trim(user).empty()) throw UsageError("NAME must be a user's name, as reports show it");
  const std::string name(Trim(user));
  Print(Changes(name, AskToForget(settings, "show", name)));
  if (!confirmed && !IsConfirmed()) {
    Say("nothing was changed; --yes goes on without asking");
    return 1;
  }
  Print("Done. " + Remains(name, AskToForget(settings, "erase", name)));
  return 0;
}

}  // namespace gputally
