#include "overview/html.h"

#include "base/text.h"

namespace gputally {

std::string Html::Escape(std::string_view text) {
  constexpr size_t kMaxBytes = 500;
  constexpr std::string_view kSpecial = "<>&\"'";
  std::string escaped;
  for (const char c : Printable(text, kMaxBytes)) {
    if (kSpecial.find(c) == std::string_view::npos) {
      escaped += c;
    } else {
      escaped += fmt::format("&#{};", static_cast<int>(c));
    }
  }
  return escaped;
}

}  // namespace gputally
