#include "record/table.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "base/text.h"
#include "base/units.h"
#include "record/event.h"

namespace gputally {
namespace {

bool WantsColour() {
  const char* terminal = std::getenv("TERM");
  const char* no_colour = std::getenv("NO_COLOR");
  return isatty(STDOUT_FILENO) != 0 && (no_colour == nullptr || *no_colour == '\0') &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

}  // namespace

Row TitleRow(std::initializer_list<const char*> titles) {
  Row row;
  for (const char* title : titles) row.push_back({title, Colour::kBold});
  return row;
}

std::string Table(const std::vector<Row>& rows) {
  const bool colour = WantsColour();
  std::vector<size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], DisplayWidth(row[i].text));
  }
  std::string text;
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      const Cell& cell = row[i];
      const size_t padding = widths[i] - DisplayWidth(cell.text);
      if (cell.right) text.append(padding, ' ');
      text += colour && cell.colour != Colour::kNone
                  ? fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(cell.colour), cell.text)
                  : cell.text;
      text += i + 1 == row.size() ? "\n" : std::string(cell.right ? 2 : padding + 2, ' ');
    }
  }
  return text;
}

std::string TerminalText(std::string_view text, size_t max_bytes) {
  return Printable(RepairUtf8(text), max_bytes);
}

std::string OwnerCell(Owner owner) {
  for (const OwnerLabel& label : kOwnerLabels) owner.*label.part = TerminalText(owner.*label.part);
  return OwnerText(owner);
}

std::string SizeCell(std::optional<double> bytes) { return bytes ? FormatSize(*bytes) : "-"; }

std::string PercentCell(std::optional<double> ratio) {
  return ratio ? fmt::format("{:.0f}%", *ratio * 100) : "-";
}

}  // namespace gputally
