#include "unit/sidecar/grpc_server.h"

#include <nghttp2/nghttp2.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <system_error>

namespace gputally {
namespace {

using Manner = GrpcServer::Answer::Manner;

struct Call {
  int socket = -1;
  GrpcServer::Answer answer;
  size_t sent = 0;
  std::string request;
  int32_t complete_stream = 0;
};

Call& CallOf(void* data) { return *static_cast<Call*>(data); }

nghttp2_nv Header(std::string_view name, std::string_view value) {
  return {reinterpret_cast<uint8_t*>(const_cast<char*>(name.data())),
          reinterpret_cast<uint8_t*>(const_cast<char*>(value.data())), name.size(), value.size()};
}

ssize_t ReadBody(nghttp2_session* session, int32_t stream, uint8_t* buffer, size_t size,
                 uint32_t* flags, nghttp2_data_source*, void* data) {
  Call& call = CallOf(data);
  size = call.answer.body.copy(reinterpret_cast<char*>(buffer), size, call.sent);
  call.sent += size;
  if (call.sent == call.answer.body.size()) {
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (!call.answer.grpc_status.empty()) {
      *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
      const nghttp2_nv trailers[] = {Header("grpc-status", call.answer.grpc_status),
                                     Header("grpc-message", call.answer.grpc_message)};
      nghttp2_submit_trailer(session, stream, trailers, std::size(trailers));
    }
  }
  return static_cast<ssize_t>(size);
}

nghttp2_session* NewSession(Call& call) {
  nghttp2_session_callbacks* callbacks = nullptr;
  nghttp2_session_callbacks_new(&callbacks);
  nghttp2_session_callbacks_set_send_callback(
      callbacks, [](nghttp2_session*, const uint8_t* bytes, size_t size, int, void* data) {
        return send(CallOf(data).socket, bytes, size, MSG_NOSIGNAL);
      });
  nghttp2_session_callbacks_set_on_header_callback(
      callbacks, [](nghttp2_session*, const nghttp2_frame*, const uint8_t* name, size_t name_size,
                    const uint8_t* value, size_t value_size, uint8_t, void* data) {
        CallOf(data).request += std::string(name, name + name_size) + ": " +
                                std::string(value, value + value_size) + "\n";
        return 0;
      });
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
      callbacks,
      [](nghttp2_session*, uint8_t, int32_t, const uint8_t* bytes, size_t size, void* data) {
        CallOf(data).request.append(bytes, bytes + size);
        return 0;
      });
  nghttp2_session_callbacks_set_on_frame_recv_callback(
      callbacks, [](nghttp2_session*, const nghttp2_frame* frame, void* data) {
        if (frame->hd.type == NGHTTP2_DATA && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0) {
          CallOf(data).complete_stream = frame->hd.stream_id;
        }
        return 0;
      });
  nghttp2_session* session = nullptr;
  nghttp2_session_server_new(&session, callbacks, &call);
  nghttp2_session_callbacks_del(callbacks);
  nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, nullptr, 0);
  return session;
}

void Respond(nghttp2_session* session, int32_t stream, const Call& call) {
  const nghttp2_nv headers[] = {Header(":status", call.answer.http_status),
                                Header("content-type", "application/grpc")};
  const nghttp2_data_provider body = {.read_callback = ReadBody};
  constexpr std::string_view kHttp1 = "HTTP/1.1 400 Bad Request\r\n\r\n";
  switch (call.answer.manner) {
    case Manner::kReply:
      nghttp2_submit_response(session, stream, headers, std::size(headers), &body);
      break;
    case Manner::kReset:
      nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, stream, NGHTTP2_REFUSED_STREAM);
      break;
    case Manner::kHangUp:
      shutdown(call.socket, SHUT_RDWR);
      break;
    case Manner::kHttp1:
      send(call.socket, kHttp1.data(), kHttp1.size(), MSG_NOSIGNAL);
      break;
    case Manner::kSilence:
      break;
  }
}

}  // namespace

std::string Framed(std::string_view message) {
  std::string framed(1, '\0');
  for (const unsigned shift : {24U, 16U, 8U, 0U}) {
    framed += static_cast<char>(message.size() >> shift);
  }
  return framed.append(message);
}

GrpcServer::GrpcServer(const std::string& path, Answer answer)
    : listener_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)), answer_(std::move(answer)) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  unlink(path.c_str());
  if (bind(listener_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener_.get(), 8) != 0) {
    throw std::system_error(errno, std::generic_category(), path);
  }
  thread_ = std::thread([this] {
    while (const UniqueFd connection{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
      Serve(connection.get());
    }
  });
}

GrpcServer::~GrpcServer() {
  shutdown(listener_.get(), SHUT_RDWR);
  thread_.join();
}

void GrpcServer::Set(Answer answer) {
  const std::scoped_lock lock(mutex_);
  answer_ = std::move(answer);
}

int GrpcServer::requests() const {
  const std::scoped_lock lock(mutex_);
  return requests_;
}

std::string GrpcServer::last_request() const {
  const std::scoped_lock lock(mutex_);
  return last_request_;
}

void GrpcServer::Serve(int connection) {
  Call call = {.socket = connection};
  nghttp2_session* session = NewSession(call);
  uint8_t buffer[4096];
  for (ssize_t size = 0; (size = read(connection, buffer, sizeof buffer)) > 0;) {
    if (nghttp2_session_mem_recv(session, buffer, size) < 0) break;
    if (const int32_t stream = std::exchange(call.complete_stream, 0)) {
      const std::scoped_lock lock(mutex_);
      ++requests_;
      last_request_ = call.request;
      call.answer = answer_;
      Respond(session, stream, call);
    }
    if (nghttp2_session_send(session) != 0) break;
  }
  nghttp2_session_del(session);
}

}  // namespace gputally
