#include "cli/output.h"

#include <unistd.h>

#include <system_error>

#include "base/file.h"
#include "base/text.h"

namespace gputally {

void Print(const std::string& text) {
  if (!WriteAll(STDOUT_FILENO, text)) {
    throw std::system_error(errno, std::generic_category(), "cannot write the output");
  }
}

void Say(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) {
    text += (text.empty() ? "gputally: " : "  ") + Printable(line, 65536) + '\n';
  }
  WriteAll(STDERR_FILENO, text);
}

}  // namespace gputally
