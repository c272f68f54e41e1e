#pragma once

#include <array>
#include <cstddef>
#include <optional>

namespace gputally {

// A value for each entry of an enumeration whose last entry is kCount.
template <typename Enum, typename T>
class EnumArray {
 public:
  static constexpr size_t kSize = static_cast<size_t>(Enum::kCount);

  static constexpr std::array<Enum, kSize> Keys() {
    std::array<Enum, kSize> keys{};
    for (size_t i = 0; i < kSize; ++i) keys[i] = static_cast<Enum>(i);
    return keys;
  }

  T& operator[](Enum key) { return values_[static_cast<size_t>(key)]; }
  const T& operator[](Enum key) const { return values_[static_cast<size_t>(key)]; }
  bool operator==(const EnumArray&) const = default;

 private:
  std::array<T, kSize> values_{};
};

// Numbers of which any may be unknown.
template <typename Enum>
using Values = EnumArray<Enum, std::optional<double>>;

}  // namespace gputally
