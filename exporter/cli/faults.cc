// The commands that show and change what has happened to the GPUs.

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "base/usage_error.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "control/client.h"
#include "control/protocol.h"
#include "loop/now.h"
#include "model/inventory/pci_address.h"
#include "model/inventory/uuid.h"

namespace gputally {
namespace {

// Returns the exit status.
int AskAndPrint(const Settings& settings, const std::vector<std::string>& request) {
  const auto print = [](std::string_view sentences) {
    for (const std::string_view sentence : Split(sentences, "\t"))
      Print(Printable(sentence, 2000) + '\n');
  };
  try {
    print(ControlClient(settings.control.socket).Ask(request));
    return 0;
  } catch (const Refusal& refusal) {
    const std::string_view text = refusal.what();
    if (!text.starts_with(kIncomplete)) throw;
    print(text.substr(kIncomplete.size()));
    return 1;
  }
}

// The store knows a GPU by its number, UUID and address, but not by its serial number.
std::string NameInEvents(const Scope& scope, const std::string& name) {
  if (!IsSerial(name)) return CanonicalPciAddress(name).value_or(name);
  const BoardList list = scope.cluster ? MergeBoards(scope.cluster->Boards())
                                       : FindInRecord(scope.node, BoardListQuery());
  const auto board = std::ranges::find(list.boards, name, &Board::serial);
  return board == list.boards.end() ? name : board->uuid;
}

// With no event, the name may be a slip.
void RequireKnownGpu(const RecordLocation& location, const std::string& name) {
  BoardList list;
  try {
    list = FindInRecord(location, BoardListQuery());
  } catch (const std::runtime_error&) {
    return;  // It cannot be told.
  }
  const auto is_it = [&](ListedBoard board) {
    board.present = true;  // Its events outlast it.
    return IsNamed(board, name);
  };
  if (!list.boards.empty() && std::ranges::none_of(list.boards, is_it))
    throw UsageError(
        fmt::format("there is no GPU '{}'; `gputally boards` lists them", Printable(name, 80)));
}

}  // namespace

int PrintEvents(const Scope& scope, const EventsOptions& options) {
  const Interval period = IntervalOf(options.period, scope.node.settings, std::nullopt);
  const EventListQuery query{{.since = std::chrono::floor<std::chrono::seconds>(period.from),
                              .gpu = NameInEvents(scope, options.gpu),
                              .until = period.to}};
  EventList list =
      scope.cluster ? MergeEvents(scope.cluster->Find(query)) : FindInRecord(scope.node, query);
  const auto is_of_a_gpu = [](const Event& event) { return event.gpu.has_value(); };
  if (!scope.cluster && !query.gpu.empty() && std::ranges::none_of(list.events, is_of_a_gpu))
    RequireKnownGpu(scope.node, query.gpu);
  if (!list.from_store)
    Say("the store is off or unusable, so these are only the latest events since the daemon "
        "started");
  if (!scope.cluster && list.Reaches(query.limit))
    Say(fmt::format("only the newest {} of a kind are listed; ask for fewer with --since or --gpu",
                    query.limit));
  std::erase_if(list.events, [user = UserNamed(options.user)](const Event& event) {
    return !user.empty() && std::ranges::count(event.owners, user, &Owner::user) == 0;
  });
  Print(options.json ? JsonText(EncodeJson(list.events), 2) + '\n' : list.Lines());
  return scope.Conclude();
}

int Drain(const Settings& settings, const std::string& gpu, const std::string& reason) {
  std::vector<std::string> request = {"drain", gpu};
  for (const std::string_view word : Split(reason, " \t\r\n")) request.emplace_back(word);
  if (request.size() == 2)
    throw UsageError("--reason must say why, for whoever finds the GPU drained");
  return AskAndPrint(settings, request);
}

int ClearFault(const Settings& settings, const std::string& gpu, bool weak) {
  if (weak) return AskAndPrint(settings, {"accept-weak", gpu});
  return AskAndPrint(settings, {"clear-fault", gpu, "explain"});
}

}  // namespace gputally
