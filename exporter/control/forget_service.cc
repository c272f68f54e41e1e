#include "control/forget_service.h"

#include <fmt/core.h>

#include <memory>

#include "base/log.h"
#include "base/text.h"
#include "record/json.h"
#include "record/user_traces.h"
#include "store/directory.h"
#include "store/erasure.h"

namespace gputally {

ControlReply ForgetService::Answer(const Caller& caller, Words words) {
  const bool erase = words[0] == "erase";
  if (!erase && words[0] != "show") Refuse("usage: forget-user show|erase NAME");
  const std::string user = Join({words.begin() + 1, words.end()}, " ");
  if (user == Owner::Unknown().user || user == Owner::Other().user)
    Refuse("{} stands for no person", QuotedWord(user));
  if (const std::string why = Obstacle(user); !why.empty()) Refuse("{}", why);

  const auto traces = std::make_shared<UserTraces>();
  const auto go_on = [this, caller, user, erase, traces](const std::string& failure) {
    if (!failure.empty()) return Reply(caller, failure, "");
    const std::string json = JsonText(EncodeJson(*traces));
    erase ? Erase(caller, user, json) : Reply(caller, "", json);
  };
  store_.AfterSavingUsage([this, user, traces, go_on](const std::string& failure) {
    if (!store_.enabled()) return go_on("");
    if (!failure.empty()) return go_on("nothing was changed: " + failure);
    store_.Read(
        [user, traces, directory = store_.directory()](sqlite::Connection& database) {
          *traces = SelectTraces(database, user);
          traces->files = SetAsideBeside(DatabaseIn(directory));
        },
        go_on);
  });
  return std::nullopt;
}

std::string ForgetService::Obstacle(const std::string& user) const {
  if (!node_.IsUsedBy(user)) return "";
  return fmt::format("{} holds a GPU, or waits for one; try again when that job has ended",
                     QuotedWord(user));
}

void ForgetService::Erase(const Caller& caller, const std::string& user,
                          const std::string& traces) {
  // A job may have started while the store was read.
  if (const std::string why = Obstacle(user); !why.empty()) return Reply(caller, why, "");
  store_.ForgetUser(user, [this, caller, traces](const std::string& failure) {
    if (failure.empty()) log::Info("uid {} has had a user's name erased", caller.uid);
    republish_([this, caller, traces, failure] {
      Reply(caller, failure.empty() ? "" : "the name may still be in the store; " + failure,
            traces);
    });
  });
}

void ForgetService::Reply(const Caller& caller, const std::string& failure,
                          const std::string& traces) {
  server_.Reply(caller.connection,
                failure.empty() ? "ok " + traces : "error " + Printable(failure, 1000));
}

}  // namespace gputally
