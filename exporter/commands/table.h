#pragma once

#include <string>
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

// The rows have the same length. It has colour only if stdout is a terminal that wants it.
std::string Table(const std::vector<Row>& rows);

// "ada", "ada slurm_job=501".
std::string Who(Owner owner);

}  // namespace gputally
