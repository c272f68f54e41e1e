#include "http/exchange.h"

#include <civetweb.h>
#include <fmt/core.h>
#include <strings.h>

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>

#include "base/text.h"

namespace gputally {
namespace {

// This much of a body is copied behind the head, so that a compressed scrape is one write.
constexpr size_t kFirstPieceBytes = 64U << 10U;
// CivetWeb's timeout starts again with every byte taken, so the whole is timed between pieces.
constexpr size_t kPieceBytes = 256U << 10U;
constexpr std::chrono::seconds kSendTimeout(10);

bool SameWord(std::string_view a, std::string_view b) {
  return a.size() == b.size() && strncasecmp(a.data(), b.data(), a.size()) == 0;
}

std::string_view View(const char* text) { return text == nullptr ? "" : text; }

bool Write(mg_connection* connection, std::string_view bytes) {
  return std::cmp_equal(mg_write(connection, bytes.data(), bytes.size()), bytes.size());
}

}  // namespace

bool AcceptsGzip(std::string_view accept_encoding) {
  bool any = false;
  for (const std::string_view item : Split(accept_encoding, ",")) {
    const auto words = Split(item, "; \t=");
    if (words.empty()) continue;
    const bool wanted = words.size() == 1 || (words.size() == 3 && SameWord(words[1], "q") &&
                                              ParseNumber<double>(words[2]).value_or(0) > 0);
    if (SameWord(words[0], "gzip") || SameWord(words[0], "x-gzip")) return wanted;
    if (words[0] == "*") any = wanted;
  }
  return any;
}

Exchange::Exchange(mg_connection* connection) : connection_(connection) {
  // CivetWeb would otherwise read the request's body to its end, however slowly that comes.
  mg_disable_connection_keep_alive(connection);
}

std::string_view Exchange::method() const {
  return View(mg_get_request_info(connection_)->request_method);
}

std::string_view Exchange::path() const {
  return View(mg_get_request_info(connection_)->local_uri_raw);
}

std::string_view Exchange::client() const { return mg_get_request_info(connection_)->remote_addr; }

std::vector<std::string> Exchange::parameters() const {
  std::vector<std::string> all;
  for (const std::string_view text :
       Split(View(mg_get_request_info(connection_)->query_string), "&")) {
    std::string& decoded = all.emplace_back(text.size() + 1, '\0');
    decoded.resize(
        std::max(0, mg_url_decode(text.data(), static_cast<int>(text.size()), decoded.data(),
                                  static_cast<int>(decoded.size()), /*is_form_url_encoded=*/1)));
  }
  return all;
}

std::string_view Exchange::header(const char* name) const {
  return View(mg_get_header(connection_, name));
}

bool Exchange::has_certificate() const {
  return mg_get_request_info(connection_)->client_cert != nullptr;
}

bool Exchange::has_body() const {
  return mg_get_request_info(connection_)->content_length > 0 ||
         !header("Transfer-Encoding").empty();
}

bool Exchange::Send(const Response& response, std::string_view more_headers) const {
  const Document& document = *response.document;
  const bool gzip = !document.gzip.empty() && AcceptsGzip(header("Accept-Encoding"));
  std::string_view body = gzip ? document.gzip : document.plain;

  std::string first = fmt::format(
      "HTTP/1.1 {} {}\r\n"
      "Content-Type: {}\r\n"
      "Content-Length: {}\r\n"
      "Vary: Accept-Encoding\r\n"
      "X-Content-Type-Options: nosniff\r\n"
      "Cache-Control: no-store\r\n"
      "Connection: close\r\n"
      "{}{}{}\r\n",
      response.status, mg_get_response_code_text(nullptr, response.status), document.content_type,
      body.size(), gzip ? "Content-Encoding: gzip\r\n" : "", document.headers, more_headers);
  if (method() == "HEAD") body = {};

  const auto take = [&body](size_t bytes) {
    const std::string_view piece = body.substr(0, bytes);
    body.remove_prefix(piece.size());
    return piece;
  };
  const auto deadline = std::chrono::steady_clock::now() + kSendTimeout;
  bool sent = Write(connection_, first.append(take(kFirstPieceBytes)));
  while (sent && !body.empty()) {
    sent = std::chrono::steady_clock::now() < deadline && Write(connection_, take(kPieceBytes));
  }
  return sent;
}

}  // namespace gputally
