#include "http/server.h"

#include <civetweb.h>
#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <future>
#include <optional>
#include <stdexcept>
#include <thread>
#include <utility>

#include "base/log.h"
#include "base/log_throttle.h"
#include "base/signals_blocked.h"
#include "base/text.h"
#include "base/usage_error.h"
#include "http/allow_list.h"
#include "http/exchange.h"
#include "http/handshake.h"
#include "http/listen_address.h"
#include "http/live_web_config.h"
#include "http/passwords.h"
#include "http/sockets.h"
#include "http/trust.h"

namespace gputally {
namespace {

constexpr std::pair<const char*, const char*> kFixedOptions[] = {
    // More than can wait for a password check, so that some are always free.
    {"num_threads", "32"},
    {"request_timeout_ms", "2000"},
    {"max_request_size", "16384"},
    {"enable_keep_alive", "no"},
    {"tcp_nodelay", "1"},
    // The kernel defers only as many silent connections as the backlog holds.
    {"listen_backlog", "2048"},
    {"enable_auth_domain_check", "no"},
    // Decoding would end a path at %00.
    {"decode_url", "no"},
};

constexpr char kNoThreads[] =
    "cannot start the HTTP server's threads; is a limit on processes or tasks reached?";

// "cannot bind to 80: 13 (Permission denied)" becomes "Permission denied".
std::string BindReason(const std::string& message) {
  const size_t open = message.find(" (");
  if (!message.starts_with("cannot bind to") || open == std::string::npos) return message;
  return message.substr(open + 2, message.size() - open - 3);
}

void TuneListener(const ListenAddress& address) {
  // A connection reaches a worker only once it has sent something, or after this long.
  constexpr int kDeferSeconds = 3600;
  // Frees the kernel's copy of an answer that nobody reads, also after the worker has let go.
  constexpr int kUnreadMilliseconds = 10'000;
  const std::vector<UniqueFd> sockets = FindSockets(address);
  const auto set = [&sockets](int name, int value) {
    return setsockopt(sockets.front().get(), IPPROTO_TCP, name, &value, sizeof(value)) == 0;
  };
  if (sockets.empty() || !set(TCP_DEFER_ACCEPT, kDeferSeconds) ||
      !set(TCP_USER_TIMEOUT, kUnreadMilliseconds)) {
    log::Warning("http: cannot tune the listening socket, so idle clients may delay scrapes");
  }
}

}  // namespace

class HttpServer::State {
 public:
  State(const HttpOptions& options, Handler handler)
      : handler_(std::move(handler)),
        address_(ReadListenAddress(options.listen_address)),
        trust_(options.trusted, options.token_file),
        config_(options.web_config_file),
        tls_(config_.Current()->tls) {
    const std::string access_list = AccessControlList(options.allow);
    try {
      address_ = Resolve(address_);
      Start(access_list);
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(
          fmt::format("cannot listen on {}: {}", options.listen_address, error.what()));
    }
    TuneListener(address_);
  }

  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    // CivetWeb's threads look at its stop flag only every two seconds, which keeps an idle server
    // cheap. This wakes them now.
    ShutSockets();
    passwords_.Close();
    mg_stop(context_);
    ShutSockets();  // CivetWeb leaves open what it accepted at the last moment and never served.
  }

  // CivetWeb carries on if a thread cannot be started: with fewer workers, which it logs, or
  // without the thread that accepts connections, which it does not.
  bool AllThreadsStarted() {
    constexpr std::chrono::seconds kStartTimeout(10);
    return !start_error_.starts_with("Cannot start worker") &&
           accepting_.get_future().wait_for(kStartTimeout) == std::future_status::ready;
  }

  void ShutSockets() const {
    for (const UniqueFd& socket : FindSockets(address_)) shutdown(socket.get(), SHUT_RDWR);
  }

  std::string url() const { return (tls_ ? "https://" : "http://") + ToString(address_); }

 private:
  static State& Of(const mg_connection* connection) {
    return *static_cast<State*>(mg_get_user_data(mg_get_context(connection)));
  }

  static int OnRequest(mg_connection* connection) noexcept {
    try {
      Of(connection).Serve(Exchange(connection));
    } catch (...) {
      return 500;
    }
    return 200;  // Any status means "answered"; it is for an access log, which is off.
  }

  static int OnMessage(const mg_connection* connection, const char* message) noexcept {
    try {
      Of(connection).OnLogMessage(message);
    } catch (...) {
      return 0;
    }
    return 1;
  }

  static void* OnThreadStart(const mg_context* context, int type) noexcept {
    constexpr int kAcceptingThread = 0;
    if (type == kAcceptingThread) {
      static_cast<State*>(mg_get_user_data(context))->accepting_.set_value();
    }
    return nullptr;
  }

  static int OnTlsContext(void* context, void* state) noexcept {
    SetUpHandshakes(static_cast<SSL_CTX*>(context), static_cast<State*>(state)->config_);
    return 1;  // CivetWeb's own set-up, which this skips, would also trust the system's CAs.
  }

  void Start(const std::string& access_list) {
    // "+" asks for one socket that takes IPv4 and IPv6.
    std::string port =
        address_.host == "::" ? fmt::format("+{}", address_.port) : ToString(address_);
    if (tls_) port += "s";
    std::vector<const char*> options = {"listening_ports", port.c_str()};
    for (const auto& [name, value] : kFixedOptions) options.insert(options.end(), {name, value});
    if (!access_list.empty()) {
      options.insert(options.end(), {"access_control_list", access_list.c_str()});
    }
    options.push_back(nullptr);

    mg_callbacks callbacks{};
    callbacks.begin_request = OnRequest;
    callbacks.log_message = OnMessage;
    callbacks.init_ssl = OnTlsContext;
    callbacks.init_thread = OnThreadStart;
    const SignalsBlocked blocked;
    context_ = mg_start(&callbacks, this, options.data());
    if (start_error_.starts_with("Cannot create threads")) throw std::runtime_error(kNoThreads);
    if (context_ == nullptr) throw std::runtime_error(BindReason(start_error_));

    mg_server_port bound{};
    mg_get_server_ports(context_, 1, &bound);
    address_.port = static_cast<uint16_t>(bound.port);
  }

  void WarnOfClient(std::string_view message) {
    client_log_.Warning(LogThrottle::Clock::now(), "http: {}", message);
  }

  // The reason for a failure to start reaches only CivetWeb's log.
  void OnLogMessage(std::string_view message) {
    constexpr std::string_view kHandshake = "sslize error";
    if (std::this_thread::get_id() == starter_) {
      if (start_error_.empty()) start_error_ = message;
    } else if (message.starts_with(kHandshake)) {
      WarnOfClient(fmt::format("a TLS handshake failed{}", message.substr(kHandshake.size())));
    } else {
      WarnOfClient(message);
    }
  }

  void Serve(const Exchange& exchange) {
    if (!tls_) config_.Refresh();  // A handshake has done so already.
    const auto config = config_.Current();
    std::string headers = config->headers;
    const Response response = Answer(exchange, *config, headers);
    if (!exchange.Send(response, headers)) {
      WarnOfClient(fmt::format("{} did not read its whole answer", exchange.client()));
    }
  }

  std::optional<Response> CheckPassword(const Exchange& exchange, const PasswordHashes& users,
                                        std::string& headers) {
    if (users.empty()) return std::nullopt;
    const std::string client(exchange.client());
    const std::string_view authorization = exchange.header("Authorization");
    const auto verdict = passwords_.Check(users, authorization, client);
    if (verdict == PasswordChecker::Verdict::kRight) return std::nullopt;
    if (verdict == PasswordChecker::Verdict::kBusy) {
      WarnOfClient(client + " was turned away: too many passwords wait to be checked");
      headers += "Retry-After: 1\r\n";
      return TextResponse(429, "Too many passwords wait to be checked.");
    }
    if (!authorization.empty()) WarnOfClient(client + " gave a wrong user name or password");
    headers += "WWW-Authenticate: Basic realm=\"gputally\"\r\n";
    return TextResponse(401, "A valid user name and password are required.");
  }

  // For a client that has passed the check of its password, if there are passwords.
  bool IsTrusted(const Exchange& exchange, const WebConfig& config) {
    if (!config.users.empty() || exchange.has_certificate() || trust_.ByAddress(exchange))
      return true;
    try {
      return trust_.ByToken(exchange);
    } catch (const UsageError& error) {
      WarnOfClient(error.what());
      return false;
    }
  }

  Response Answer(const Exchange& exchange, const WebConfig& config, std::string& headers) {
    if (!limiter_.Admit(config.rate_limit, RateLimiter::Clock::now())) {
      WarnOfClient(fmt::format("{} was turned away by rate_limit", exchange.client()));
      return TextResponse(429, "Too many requests.");
    }
    if (auto refusal = CheckPassword(exchange, config.users, headers)) return std::move(*refusal);
    if (exchange.method() != "GET" && exchange.method() != "HEAD") {
      headers += "Allow: GET, HEAD\r\n";
      return TextResponse(405, "Only GET and HEAD are served.");
    }
    if (exchange.has_body()) return TextResponse(413, "A request must have no body.");
    try {
      Response response = handler_(
          {exchange.path(), exchange.client(), IsTrusted(exchange, config), exchange.parameters()});
      if (!response.document) throw std::logic_error("there is no document");
      return response;
    } catch (const std::exception& error) {
      WarnOfClient(fmt::format("cannot answer {}: {}", Printable(exchange.path()), error.what()));
      return TextResponse(500, "The request failed; the exporter's log says why.");
    }
  }

  const Handler handler_;
  const std::thread::id starter_ = std::this_thread::get_id();
  ListenAddress address_;
  const Trust trust_;
  LiveWebConfig config_;
  const bool tls_;
  RateLimiter limiter_;
  PasswordChecker passwords_;
  LogThrottle client_log_{kClientLinesPerMinute, std::chrono::minutes(1)};
  std::string start_error_;
  std::promise<void> accepting_;
  mg_context* context_ = nullptr;
};

void CheckHttpOptions(const HttpOptions& options) {
  ReadListenAddress(options.listen_address);
  AccessControlList(options.allow);
  const Trust trust(options.trusted, options.token_file);
  const LiveWebConfig config(options.web_config_file);
}

HttpServer::HttpServer(const HttpOptions& options, Handler handler)
    : state_(std::make_unique<State>(options, std::move(handler))) {
  if (state_->AllThreadsStarted()) return;
  // The state is leaked, since mg_stop would wait for threads that do not exist.
  state_.release()->ShutSockets();
  throw std::runtime_error(kNoThreads);
}

HttpServer::~HttpServer() = default;

std::string HttpServer::url() const { return state_->url(); }

}  // namespace gputally
