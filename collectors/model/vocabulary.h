#pragma once

#include <string_view>
#include <vector>

namespace gputally {

// A vocabulary is a table with a Term for each entry of an enumeration, in the same order. Metrics,
// the page, the commands and the docs all take their words from it.
template <typename Enum>
struct Term {
  Enum key;
  std::string_view name;     // For labels, JSON and stored files. It never changes once released.
  std::string_view meaning;  // Whole sentences, as is the remedy.
  std::string_view remedy;   // What an operator should do about it; empty if nothing.
};

// For a static_assert beside each table.
template <typename Enum, size_t kSize>
constexpr bool IsComplete(const Term<Enum> (&terms)[kSize]) {
  for (size_t i = 0; i < kSize; ++i) {
    if (terms[i].key != static_cast<Enum>(i)) return false;
  }
  return kSize == static_cast<size_t>(Enum::kCount);
}

// A vocabulary is found through its overload of TermOf.
template <typename Enum>
  requires requires(Enum key) { TermOf(key); }
constexpr std::string_view NameOf(Enum key) {
  return TermOf(key).name;
}

// Of a table's terms, or of a list of keys.
template <typename Range>
std::vector<std::string_view> NamesOf(const Range& range) {
  std::vector<std::string_view> names;
  names.reserve(std::size(range));
  for (const auto& each : range) {
    if constexpr (requires { each.name; }) {
      names.push_back(each.name);
    } else {
      names.push_back(NameOf(each));
    }
  }
  return names;
}

}  // namespace gputally
