#include "commands/output.h"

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

void Say(const std::string& message) {
  std::string text = "gputally: " + Printable(message, 65536) + '\n';
  for (size_t at = text.find("; GPU "); at != std::string::npos; at = text.find("; GPU ", at)) {
    text.replace(at, 1, "\n ");
  }
  WriteAll(STDERR_FILENO, text);
}

}  // namespace gputally
