#pragma once

#include <cmath>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "sources/nvml/library.h"
#include "sources/nvml/options.h"

namespace gputally::nvml {

// The way to call the driver about one GPU. It keeps track of what the answers say about the GPU
// as a whole, and gives notice of each kind of failure once. Only that GPU's thread uses it.
class Board {
 public:
  // The answers since the previous TakeVerdict.
  struct Verdict {
    int successes = 0;
    int unknown_errors = 0;
    int invalid_values = 0;
    bool gone = false;
    bool uninitialized = false;
    bool reset_required = false;
    std::set<std::string, std::less<>> failing;  // Calls whose last answer was unknown or timeout.

    bool lost() const { return gone || unknown_errors > successes; }
  };

  Board(const Library& library, int index, const Sink& sink)
      : library_(library), index_(index), sink_(sink) {}

  const Library& nvml() const { return library_; }
  int index() const { return index_; }
  Device handle() const { return handle_; }
  Return last_result() const { return last_result_; }
  // Why the latest call gave no usable value. Empty if it gave one, or if the board has none.
  const std::string& last_failure() const { return last_failure_; }
  bool failed() const { return !last_failure_.empty(); }
  const Verdict& verdict() const { return verdict_; }
  Verdict TakeVerdict() { return std::exchange(verdict_, {}); }

  // Asks for the handle anew.
  bool Open();

  // Runs after every call, for work that a string of slow calls must not hold up.
  void AfterEachCall(std::function<void()> work) { after_each_call_ = std::move(work); }

  // Records a result. kNotFound is an ordinary answer, and gets no notice.
  bool Check(std::string_view call, Return result);

  template <typename Signature, typename... Args>
  bool Call(const Function<Signature>& function, Args... args) {
    return Check(function.name, function(args...));
  }

  // For the common shape f(handle, args..., &value).
  template <typename T = unsigned, typename Signature, typename... Args>
  std::optional<T> Get(const Function<Signature>& function, Args... args) {
    T value{};
    if (!Call(function, handle_, args..., &value)) return std::nullopt;
    return value;
  }

  // Empty if the call fails. `device` is the board's handle or a MIG instance's.
  std::string Text(const Function<Return(Device, char*, unsigned)>& function, Device device);

  std::optional<double> Field(unsigned id, unsigned scope = 0);
  // The number in a field for which the call has succeeded; nothing if the field itself failed.
  std::optional<double> ValueOf(const FieldValue& field);

  // The value if it is from 0 to max. Else it is counted as invalid, and dropped.
  std::optional<double> Within(std::optional<double> value, double max);
  void CountInvalid(int values = 1);

 private:
  const Library& library_;
  int index_;
  const Sink& sink_;
  Device handle_ = nullptr;
  Return last_result_ = kSuccess;
  std::string last_failure_;
  Verdict verdict_;
  std::set<std::string> noticed_;
  std::function<void()> after_each_call_;
};

// How many of the functions that are called for every report last answered "unknown error" or
// "timed out". Rarer calls are left out, so that the count holds still between reports.
int CountFailingCalls(const Library& nvml, const Board::Verdict& verdict);

// A UUID is opaque: any one word of printable ASCII. Text that fills the driver's whole buffer is
// garbage.
bool IsUuid(std::string_view text);

std::optional<double> NumberOf(const Value& value, unsigned type);

inline std::optional<double> Scaled(std::optional<double> value, double factor) {
  if (!value) return std::nullopt;
  // Dividing gives 0.07 for 7%, where multiplying by 0.01 gives 0.07000000000000001.
  return factor < 1 ? *value / static_cast<double>(std::llround(1 / factor)) : *value * factor;
}

}  // namespace gputally::nvml
