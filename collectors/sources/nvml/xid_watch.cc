#include "sources/nvml/xid_watch.h"

#include <thread>

namespace gputally::nvml {
namespace {

constexpr unsigned kWaitMilliseconds = 60'000;
// A wait that ends soon shows soon that a failure is over.
constexpr unsigned kRetryMilliseconds = 100;
constexpr unsigned kMaxXid = 999;

[[noreturn]] void Watch(const Library& nvml, int index, EventSet events, const std::string& uuid,
                        const Sink& sink, const std::shared_ptr<std::atomic<Return>>& error) {
  current_call.gpu = index;
  bool noticed = false;
  while (true) {
    EventData event{};
    const Time start = Clock::now();
    const Return result = nvml.EventSetWait_v2(
        events, &event, *error == kSuccess ? kWaitMilliseconds : kRetryMilliseconds);
    *error = result == kTimeout ? kSuccess : result;
    if (result != kSuccess) {
      if (result != kTimeout && !std::exchange(noticed, true)) {
        const std::string topic = std::string(nvml.EventSetWait_v2.name) + ": " + Describe(result);
        sink(Notice{topic, topic + "; Xids may go unseen"});
      }
      // A sick driver may fail at once, again and again.
      std::this_thread::sleep_until(start + std::chrono::milliseconds(kRetryMilliseconds));
    } else if (event.type == kEventXid && event.data > 0 && event.data <= kMaxXid) {
      sink(XidReport{uuid, static_cast<int>(event.data)});
    }
  }
}

}  // namespace

void XidWatch::Start(Board& board, const std::string& uuid, const Sink& sink) {
  const Library& nvml = board.nvml();
  if (started_) return;
  if (nvml.EventSetWait_v2.address == nullptr) {
    board.Check(nvml.EventSetWait_v2.name, kFunctionNotFound);
    return;
  }
  started_ = (events_ != nullptr || board.Call(nvml.EventSetCreate, &events_)) &&
             board.Call(nvml.DeviceRegisterEvents, board.handle(), kEventXid, events_);
  start_failure_ = board.failed() ? std::optional(board.last_failure()) : std::nullopt;
  // After that error the set is in no defined state.
  if (board.last_result() == kUnknown) events_ = nullptr;
  if (!started_) return;
  std::thread(Watch, std::cref(nvml), board.index(), events_, uuid, std::cref(sink), wait_error_)
      .detach();
}

std::optional<std::string> XidWatch::Failure() const {
  if (!started_) return start_failure_;
  const Return error = *wait_error_;
  return error == kSuccess ? "" : "nvmlEventSetWait_v2: " + Describe(error);
}

}  // namespace gputally::nvml
