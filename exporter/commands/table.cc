#include "commands/table.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "base/text.h"
#include "supervisor/event_log.h"

namespace gputally {
namespace {

bool WantsColour() {
  const char* terminal = std::getenv("TERM");
  const char* no_colour = std::getenv("NO_COLOR");
  return isatty(STDOUT_FILENO) != 0 && (no_colour == nullptr || *no_colour == '\0') &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

// In characters: the bytes that do not continue a UTF-8 sequence.
size_t WidthOf(const Cell& cell) {
  return std::ranges::count_if(cell.text, [](unsigned char c) { return c < 0x80 || c >= 0xC0; });
}

}  // namespace

std::string Table(const std::vector<Row>& rows) {
  const bool colour = WantsColour();
  std::vector<size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], WidthOf(row[i]));
  }
  std::string text;
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      const Cell& cell = row[i];
      const size_t padding = widths[i] - WidthOf(cell);
      if (cell.right) text.append(padding, ' ');
      text += colour && cell.colour != Colour::kNone
                  ? fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(cell.colour), cell.text)
                  : cell.text;
      text += i + 1 == row.size() ? "\n" : std::string(cell.right ? 2 : padding + 2, ' ');
    }
  }
  return text;
}

std::string Who(Owner owner) {
  for (const OwnerLabel& label : kOwnerLabels) owner.*label.part = Printable(owner.*label.part, 64);
  return Describe(owner);
}

}  // namespace gputally
