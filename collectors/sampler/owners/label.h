#pragma once

#include <string>
#include <string_view>

#include "base/text.h"

namespace gputally {

// Holds the longest name of a pod or of a unit.
inline constexpr size_t kMaxLabelBytes = 255;

// Outside text as a part of an Owner: valid UTF-8, cut between characters.
inline std::string LabelText(std::string_view text) {
  std::string label = RepairUtf8(text);
  if (label.size() <= kMaxLabelBytes) return label;
  size_t end = kMaxLabelBytes;
  while ((static_cast<unsigned char>(label[end]) & 0xC0U) == 0x80) --end;
  return label.substr(0, end);
}

}  // namespace gputally
