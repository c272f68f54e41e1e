#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/accounting/owner.h"

// Text for a terminal.
namespace gputally {

enum class Colour { kNone = 0, kBold = 1, kRed = 31, kGreen = 32, kYellow = 33 };

struct Cell {
  std::string text;  // Made safe by the caller.
  Colour colour = Colour::kNone;
  bool right = false;  // Whether it is aligned to the right.
};
using Row = std::vector<Cell>;

Row TitleRow(std::initializer_list<const char*> titles);

// The rows have the same length. It has colour only if stdout is a terminal that wants it.
std::string Table(const std::vector<Row>& rows);

// Outside text made safe. Invalid bytes become U+FFFD, as they do in JSON, so the text is the same
// whether or not it came over the socket.
std::string TerminalText(std::string_view text, size_t max_bytes = 64);

// "ada slurm_job=501", "79.6 GiB" and "91%". What is unknown is "-".
std::string OwnerCell(Owner owner);
std::string SizeCell(std::optional<double> bytes);
std::string PercentCell(std::optional<double> ratio);

}  // namespace gputally
