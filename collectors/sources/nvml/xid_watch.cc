#include "sources/nvml/xid_watch.h"

#include <thread>

namespace gputally::nvml {
namespace {

constexpr unsigned kWaitMilliseconds = 60'000;
constexpr unsigned kMaxXid = 999;

[[noreturn]] void Watch(const Library& nvml, int index, EventSet events, const std::string& uuid,
                        const Sink& sink) {
  current_call.gpu = index;
  bool noticed = false;
  while (true) {
    EventData event{};
    const Time start = Clock::now();
    const Return result = nvml.EventSetWait_v2(events, &event, kWaitMilliseconds);
    if (result != kSuccess) {
      if (result != kTimeout && !std::exchange(noticed, true)) {
        const std::string topic = std::string(nvml.EventSetWait_v2.name) + ": " + Describe(result);
        sink(Notice{topic, topic + "; Xids may go unseen"});
      }
      // A sick driver may fail at once, again and again.
      std::this_thread::sleep_until(start + std::chrono::milliseconds(100));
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
  if (events_ == nullptr && !board.Call(nvml.EventSetCreate, &events_)) return;
  started_ = board.Call(nvml.DeviceRegisterEvents, board.handle(), kEventXid, events_);
  // After that error the set is in no defined state.
  if (board.last_result() == kUnknown) events_ = nullptr;
  if (started_)
    std::thread(Watch, std::cref(nvml), board.index(), events_, uuid, std::cref(sink)).detach();
}

}  // namespace gputally::nvml
