#include "control/control_socket.h"

#include <chrono>
#include <system_error>
#include <utility>
#include <vector>

#include "base/log.h"
#include "base/text.h"
#include "control/limits.h"
#include "control/socket.h"

namespace gputally {
namespace {

constexpr Duration kOpenRetry = std::chrono::seconds(1);

void LogLoweredLimits() {
  const ControlLimits limits = CurrentControlLimits();
  if (limits == ControlLimitsFor(kAmpleDescriptors)) return;
  log::Info(
      "the limit on open files leaves room for {} connections and {} leases; {} files would allow "
      "the most",
      limits.connections, limits.leases, kAmpleDescriptors);
}

}  // namespace

ControlSocket::ControlSocket(EventLoop& loop, Supervisor& supervisor, StoreClient& store,
                             Settings settings, Publishers publishers)
    : loop_(loop),
      supervisor_(supervisor),
      store_(store),
      settings_(std::move(settings)),
      publishers_(std::move(publishers)),
      retry_(loop, [this] { OpenOrRetry(); }) {
  if (!settings_.control.socket.empty()) OpenOrRetry();
}

void ControlSocket::OnCollected() {
  if (!service_) return;
  service_->OnCollected();
  Record(service_->failure());  // The server has logged it.
}

void ControlSocket::ShutDown() {
  retry_.Cancel();
  if (service_) service_->ShutDown();
}

void ControlSocket::OpenOrRetry() {
  const std::string failure = Open();
  if (Record(failure)) log::Warning("serving without a control socket: {}; trying again", failure);
  if (!service_) retry_.After(kOpenRetry);
}

std::string ControlSocket::Open() {
  std::vector<std::string> failures;
  for (const std::string& path : SocketPaths(settings_.control.socket)) {
    try {
      service_.emplace(loop_, supervisor_, store_, settings_, path, publishers_);
      log::Info("control socket at {}{}", path,
                failures.empty() ? "" : " (cannot create " + failures.front() + ")");
      LogLoweredLimits();
      return "";
    } catch (const std::system_error& error) {
      failures.emplace_back(error.what());
    }
  }
  return "cannot create " + Join(failures, ", or ");
}

bool ControlSocket::Record(const std::string& failure) {
  return supervisor_.node().host().RecordRead(Source::kControlSocket, failure, loop_.moment().wall);
}

}  // namespace gputally
