#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "http/response.h"

struct mg_connection;

namespace gputally {

// Whether the value of an Accept-Encoding header admits gzip.
bool AcceptsGzip(std::string_view accept_encoding);

// One request and its answer, after which the connection closes. Lives within CivetWeb's callback.
class Exchange {
 public:
  explicit Exchange(mg_connection* connection);

  std::string_view method() const;
  std::string_view path() const;
  std::string_view client() const;
  // Those of the query, each decoded: "by=user".
  std::vector<std::string> parameters() const;
  // Empty if there is none.
  std::string_view header(const char* name) const;
  bool has_body() const;
  // The handshake has verified it.
  bool has_certificate() const;

  // `more_headers` is whole lines. False if the client left or was too slow to take it all.
  bool Send(const Response& response, std::string_view more_headers) const;

 private:
  mg_connection* connection_;
};

}  // namespace gputally
