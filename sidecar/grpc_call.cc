#include "sidecar/grpc_call.h"

#include <fmt/core.h>
#include <nghttp2/nghttp2.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>

#include "base/text.h"
#include "base/unique_fd.h"
#include "base/units.h"

namespace gputally {
namespace {

// A message follows a byte that says if it is compressed, and its length in four.
constexpr size_t kPrefixBytes = 5;

// One stream, as nghttp2's callbacks fill it in.
struct Stream {
  int socket = -1;
  size_t request_bytes_left = kPrefixBytes;
  std::string http_status;
  std::string grpc_status;
  std::string grpc_message;
  std::string body;
  std::optional<uint32_t> close_code;
  std::string failure;  // Why a callback gave up.
};

Stream& StreamOf(void* user_data) { return *static_cast<Stream*>(user_data); }

std::string_view TextOf(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

ssize_t Send(nghttp2_session*, const uint8_t* bytes, size_t size, int, void* user_data) noexcept {
  const ssize_t sent = send(StreamOf(user_data).socket, bytes, size, MSG_NOSIGNAL);
  if (sent >= 0) return sent;
  if (errno == EAGAIN) return NGHTTP2_ERR_WOULDBLOCK;
  StreamOf(user_data).failure = "the connection was closed before the reply was complete";
  return NGHTTP2_ERR_CALLBACK_FAILURE;
}

// The prefix of an empty message is all zeros.
ssize_t ReadRequest(nghttp2_session*, int32_t, uint8_t* buffer, size_t size, uint32_t* flags,
                    nghttp2_data_source*, void* user_data) noexcept {
  size_t& left = StreamOf(user_data).request_bytes_left;
  size = std::min(size, left);
  std::fill_n(buffer, size, 0);
  left -= size;
  if (left == 0) *flags |= NGHTTP2_DATA_FLAG_EOF;
  return static_cast<ssize_t>(size);
}

int OnHeader(nghttp2_session*, const nghttp2_frame*, const uint8_t* name, size_t name_size,
             const uint8_t* value, size_t value_size, uint8_t, void* user_data) noexcept {
  Stream& stream = StreamOf(user_data);
  const std::string_view key = TextOf(name, name_size);
  if (key == ":status") stream.http_status = TextOf(value, value_size);
  if (key == "grpc-status") stream.grpc_status = TextOf(value, value_size);
  if (key == "grpc-message") stream.grpc_message = TextOf(value, value_size);
  return 0;
}

int OnData(nghttp2_session*, uint8_t, int32_t, const uint8_t* bytes, size_t size,
           void* user_data) noexcept {
  Stream& stream = StreamOf(user_data);
  if (stream.body.size() + size > kPrefixBytes + kMaxGrpcReplyBytes) {
    stream.failure = "the reply is over " + FormatSize(kMaxGrpcReplyBytes);
    return NGHTTP2_ERR_CALLBACK_FAILURE;
  }
  stream.body += TextOf(bytes, size);
  return 0;
}

int OnClose(nghttp2_session*, int32_t, uint32_t code, void* user_data) noexcept {
  StreamOf(user_data).close_code = code;
  return 0;
}

void Check(ssize_t result, const Stream& stream) {
  if (result >= 0) return;
  if (!stream.failure.empty()) throw std::runtime_error(stream.failure);
  throw std::runtime_error(fmt::format("HTTP/2: {}", nghttp2_strerror(static_cast<int>(result))));
}

UniqueFd Connect(const std::string& path) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) throw std::runtime_error(ErrorText(ENAMETOOLONG));
  path.copy(address.sun_path, path.size());
  UniqueFd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!fd || connect(fd.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    const int error = errno;
    throw std::runtime_error(ErrorText(error) + (error == EACCES ? "; it needs uid 0" : ""));
  }
  return fd;
}

using Session = std::unique_ptr<nghttp2_session, decltype(&nghttp2_session_del)>;

Session NewSession(Stream& stream) {
  nghttp2_session_callbacks* callbacks = nullptr;
  Check(nghttp2_session_callbacks_new(&callbacks), stream);
  nghttp2_session_callbacks_set_send_callback(callbacks, Send);
  nghttp2_session_callbacks_set_on_header_callback(callbacks, OnHeader);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, OnData);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, OnClose);
  nghttp2_session* session = nullptr;
  const int result = nghttp2_session_client_new(&session, callbacks, &stream);
  nghttp2_session_callbacks_del(callbacks);
  Check(result, stream);
  return {session, nghttp2_session_del};
}

// nghttp2 copies the text, and does not write to it.
nghttp2_nv Header(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

void Submit(nghttp2_session* session, std::string_view method, const Stream& stream) {
  const nghttp2_settings_entry no_push = {NGHTTP2_SETTINGS_ENABLE_PUSH, 0};
  Check(nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, &no_push, 1), stream);
  const nghttp2_nv headers[] = {Header(":method", "POST"),
                                Header(":scheme", "http"),
                                Header(":path", method),
                                Header(":authority", "localhost"),
                                Header("content-type", "application/grpc"),
                                Header("te", "trailers")};
  const nghttp2_data_provider request = {.read_callback = ReadRequest};
  Check(nghttp2_submit_request(session, nullptr, headers, std::size(headers), &request, nullptr),
        stream);
}

void RunUntilClosed(nghttp2_session* session, Stream& stream, std::chrono::microseconds timeout) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + timeout;
  while (!stream.close_code) {
    Check(nghttp2_session_send(session), stream);
    if (nghttp2_session_want_read(session) == 0) {
      throw std::runtime_error("the answer is not HTTP/2, or ends the connection");
    }
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (left.count() <= 0) throw std::runtime_error("no reply in " + FormatDuration(timeout));
    pollfd ready = {.fd = stream.socket, .events = POLLIN};
    if (nghttp2_session_want_write(session) != 0) ready.events |= POLLOUT;
    poll(&ready, 1, static_cast<int>(left.count()));
    uint8_t buffer[16384];
    const ssize_t size = recv(stream.socket, buffer, sizeof buffer, 0);
    if (size < 0 && errno == EAGAIN) continue;
    if (size <= 0) {
      throw std::runtime_error("the connection was closed before the reply was complete");
    }
    Check(nghttp2_session_mem_recv(session, buffer, size), stream);
  }
}

std::string MessageOf(const Stream& stream) {
  const auto refuse = [](const std::string& why) { throw std::runtime_error(why); };
  if (stream.close_code != NGHTTP2_NO_ERROR) {
    refuse(fmt::format("the call was reset with {}", nghttp2_http2_strerror(*stream.close_code)));
  }
  if (stream.http_status != "200") refuse("HTTP status " + Printable(stream.http_status));
  if (stream.grpc_status.empty()) refuse("the reply has no gRPC status");
  if (stream.grpc_status != "0") {
    refuse(fmt::format("gRPC status {}: {}", Printable(stream.grpc_status),
                       Printable(stream.grpc_message)));
  }
  if (stream.body.size() < kPrefixBytes) refuse("the reply has no message");
  if (stream.body[0] != 0) refuse("the reply is compressed, which was not asked for");
  size_t length = 0;
  for (size_t i = 1; i < kPrefixBytes; ++i) {
    length = length << 8U | static_cast<uint8_t>(stream.body[i]);
  }
  if (length != stream.body.size() - kPrefixBytes) {
    refuse(fmt::format("the reply announces {} bytes and has {}", length,
                       stream.body.size() - kPrefixBytes));
  }
  return stream.body.substr(kPrefixBytes);
}

}  // namespace

std::string CallGrpc(const std::string& socket_path, std::string_view method,
                     std::chrono::microseconds timeout) {
  const UniqueFd connection = Connect(socket_path);
  Stream stream = {.socket = connection.get()};
  const Session session = NewSession(stream);
  Submit(session.get(), method, stream);
  RunUntilClosed(session.get(), stream, timeout);
  return MessageOf(stream);
}

}  // namespace gputally
