#include "cli/record_source.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <string>
#include <utility>

#include "base/usage_error.h"
#include "control/client.h"
#include "control/protocol.h"
#include "control/record_service.h"
#include "loop/now.h"
#include "sampler/owners/resolver.h"
#include "store/directory.h"
#include "store/reader.h"
#include "store/receipt.h"
#include "store/tables.h"
#include "store/usage_report.h"

namespace gputally {
namespace {

class DaemonSource : public RecordSource {
 public:
  explicit DaemonSource(const std::string& socket) : client_(socket) {}

  Report Find(const ReportQuery& query) override {
    return ParseReport(client_.Ask(RequestFor(query)));
  }
  ReceiptAnswer Find(const ReceiptQuery& query) override {
    return ParseJson<ReceiptAnswer>(client_.Ask(RequestFor(query)));
  }
  JobList Find(const JobListQuery& query) override {
    return ParseJson<JobList>(client_.Ask(RequestFor(query)));
  }

  EventList Find(const EventListQuery& query) override {
    const std::string reply = client_.Ask(RequestFor(query));
    return {
        ParseJson<std::vector<ListedEvent>>(std::string_view(reply).substr(reply.find(' ') + 1)),
        reply.starts_with(kFromStore)};
  }

  BoardList Find(const BoardListQuery& /*query*/) override {
    return ParseJson<BoardList>(client_.Ask({"boards"}));
  }

 private:
  ControlClient client_;
};

class NoStore : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class StoreSource : public RecordSource {
 public:
  StoreSource(std::string directory, Audience audience)
      : directory_(std::move(directory)), audience_(std::move(audience)) {}

  Report Find(const ReportQuery& query) override {
    return Read([&](auto& database) { return SelectReport(database, Limited(query), WallNow()); });
  }
  ReceiptAnswer Find(const ReceiptQuery& query) override {
    return {
        .receipt = Read([&](auto& database) { return SelectReceipt(database, Limited(query)); }),
        .only_own = !audience_.sees_all()};
  }
  JobList Find(const JobListQuery& query) override {
    return Read([&](auto& database) { return SelectJobList(database, Limited(query)); });
  }

  EventList Find(const EventListQuery& query) override {
    return {Read([&](auto& database) { return SelectEventList(database, Limited(query)); })};
  }

  BoardList Find(const BoardListQuery& /*query*/) override { return BoardsIn(Read(SelectRecord)); }

 private:
  template <typename Query>
  Query Limited(Query query) const {
    query.audience = audience_;
    return query;
  }

  template <typename Select>
  std::invoke_result_t<Select, sqlite::Connection&> Read(const Select& select) const {
    std::invoke_result_t<Select, sqlite::Connection&> answer;
    if (!ReadStoredUsage(directory_,
                         [&](sqlite::Connection& database) { answer = select(database); }))
      throw NoStore(fmt::format("there is no store in {}", directory_));
    return answer;
  }

  std::string directory_;
  Audience audience_;
};

}  // namespace

Audience LocalAudience(const Settings& settings) {
  Audience audience{PublishedLabels(settings.owners.labels)};
  struct stat directory{};
  const bool is_daemons_user =
      stat(DirectoryForReading(settings.state.directory).c_str(), &directory) == 0 &&
      directory.st_uid == geteuid();
  if (!settings.owners.are_private() || geteuid() == 0 || is_daemons_user) return audience;
  const std::string uid = std::to_string(geteuid());
  return audience.Only({uid, LookUpUser(geteuid()).value_or(uid)});
}

void UseRecord(const RecordLocation& location, const std::function<void(RecordSource&)>& use) {
  // The store's temporary copy may be larger than RLIMIT_FSIZE.
  std::signal(SIGXFSZ, SIG_IGN);
  const std::string& socket = location.settings.control.socket;
  const std::string& directory = location.settings.state.directory;
  const auto use_store = [&] {
    StoreSource store(location.store_is_named ? directory : DirectoryForReading(directory),
                      LocalAudience(location.settings));
    use(store);
  };
  if (!directory.empty() && (location.store_is_named || socket.empty())) return use_store();
  try {
    DaemonSource daemon(socket);
    use(daemon);
  } catch (const DaemonGone& gone) {
    if (directory.empty()) throw;
    try {
      use_store();
    } catch (const NoStore&) {
      throw DaemonGone(gone.what());
    } catch (const UsageError&) {
      throw;
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(fmt::format("{} Without it, {}", gone.what(), error.what()));
    }
  }
}

}  // namespace gputally
