// What `gputally boards` prints.

#include <fmt/format.h>

#include <algorithm>

#include "base/dates.h"
#include "base/text.h"
#include "record/board.h"
#include "record/table.h"

namespace gputally {
namespace {

std::string DayOf(WallTime time) { return FormatLocalTime(time).substr(0, 10); }

std::string CountCell(std::optional<double> count) {
  return count ? fmt::format("{:.0f}", *count) : "-";
}

std::string OrDash(const std::string& text) { return text.empty() ? "-" : TerminalText(text); }

std::string PlaceOf(const ListedBoard& board) {
  const std::string place =
      fmt::format("{}{}GPU {}", board.node, board.node.empty() ? "" : " ", board.gpu);
  return board.present ? place : fmt::format("gone; was {} on {}", place, DayOf(board.last_seen));
}

// The fault that has come most often, if it has come back: "xid 48 x3".
std::string RepeatsOf(const Board& board) {
  std::string text = "-";
  ptrdiff_t most = 1;
  for (const Board::PastFault& fault : board.faults) {
    const ptrdiff_t count = std::ranges::count(board.faults, fault.title, &Board::PastFault::title);
    if (count > most) text = fmt::format("{} x{}", TerminalText(fault.title), most = count);
  }
  return text;
}

std::string CountsText(const Board::Counts& counts) {
  return fmt::format(
      "ECC errors: {} corrected, {} uncorrected. Remapped rows: {} for correctable errors, {} for "
      "uncorrectable.",
      CountCell(counts.ecc_corrected), CountCell(counts.ecc_uncorrected),
      CountCell(counts.remapped_correctable), CountCell(counts.remapped_uncorrectable));
}

}  // namespace

std::string TestSummary(const TestResult& result) {
  return fmt::format("{} {}{}{}", result.Word(), FormatLocalTime(result.time).substr(0, 16),
                     result.findings.empty() ? "" : ": ", TerminalText(result.Worst(), 300));
}

std::string BoardTable(const BoardList& list) {
  if (list.boards.empty()) return "No boards.\n";
  std::vector<Row> rows = {
      TitleRow({"SERIAL", "MODEL", "WHERE", "FAULTS", "REPEATS", "REMAPPED", "LAST TEST", "WEAK"})};
  for (const ListedBoard& board : list.boards) {
    const Board::Counts& counts = board.counts;
    std::vector<std::string> weak;
    weak.reserve(board.weaknesses.size());
    for (const Weakness& weakness : board.weaknesses) weak.push_back(weakness.reason);
    const std::optional<TestResult>& test = board.last_test;
    rows.push_back(
        {{TerminalText(board.serial.empty() ? board.uuid : board.serial)},
         {OrDash(board.name)},
         {PlaceOf(board)},
         {std::to_string(board.faults.size()), board.faults.empty() ? Colour::kNone : Colour::kRed},
         {RepeatsOf(board)},
         {counts.remapped_correctable ? CountCell(counts.RemappedRows()) : "-"},
         {test ? fmt::format("{} {}", test->Word(), DayOf(test->time)) : "-"},
         {OrDash(Join(weak, ",")), weak.empty() ? Colour::kNone : Colour::kYellow}});
  }
  return Table(rows);
}

std::string BoardEvidence(const ListedBoard& board) {
  std::string text =
      Table({{{"Model"}, {OrDash(board.name)}},
             {{"Serial"}, {OrDash(board.serial)}},
             {{"UUID"}, {OrDash(board.uuid)}},
             {{"VBIOS"}, {OrDash(board.vbios)}},
             {{"Driver"}, {OrDash(board.driver_version)}},
             {{"Where"}, {PlaceOf(board) + ", at " + OrDash(board.pci_address)}},
             {{"First seen"}, {DayOf(board.first_seen)}},
             {{"Last test"}, {board.last_test ? TestSummary(*board.last_test) : "-"}}});
  text +=
      fmt::format("\nAs of {}:\n  {}\n", FormatRfc3339(board.last_seen), CountsText(board.counts));
  for (const Weakness& weakness : board.weaknesses) {
    text += fmt::format("\nWeak since {}: {}\n", FormatRfc3339(weakness.since),
                        TerminalText(Explain(weakness), 1000));
  }
  text += board.faults.empty() ? "\nIt has had no fault.\n" : "\nFaults:\n";
  for (const Board::PastFault& fault : board.faults) {
    text += fmt::format("  {}  {}{}, under driver {}. {}\n    {}\n", FormatRfc3339(fault.time),
                        TerminalText(fault.title), fault.node.empty() ? "" : " on " + fault.node,
                        OrDash(fault.driver_version), TerminalText(fault.explanation, 1000),
                        CountsText(fault.counts));
  }
  if (!board.kernel_lines.empty()) text += "\nThe kernel's lines:\n";
  for (const Board::KernelLine& line : board.kernel_lines)
    text += fmt::format("  {}  {}\n", FormatRfc3339(line.time), TerminalText(line.text, 1000));
  return text;
}

}  // namespace gputally
