#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace gputally {

// A body that is ready to send, in both encodings. Immutable, so threads share it freely.
struct Document {
  std::string content_type;
  std::string plain;
  std::string gzip;     // Empty if the body is too small to be worth it.
  std::string headers;  // More lines for the head, each ended by CRLF.
};

std::shared_ptr<const Document> MakeDocument(std::string content_type, std::string body,
                                             std::string headers = "");

// An HTML page. Its policy lets it use just this style and this script, both inline, and fetch from
// its own origin.
std::shared_ptr<const Document> MakePage(std::string body, std::string_view style,
                                         std::string_view script);

struct Response {
  int status = 200;
  std::shared_ptr<const Document> document;
};

// A line of plain text.
Response TextResponse(int status, const std::string& line);

}  // namespace gputally
