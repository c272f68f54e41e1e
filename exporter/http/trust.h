#pragma once

#include <string>
#include <vector>

#include "base/address.h"
#include "http/exchange.h"

namespace gputally {

// Tells whether a client may see names by its address or its bearer token. Thread-safe.
class Trust {
 public:
  // `token_file` may be empty. Throws UsageError if it holds no token.
  Trust(const std::vector<std::string>& ranges, std::string token_file);

  bool ByAddress(const Exchange& exchange) const;
  // Reads the file anew, so that the token can be changed. Throws UsageError if it holds none.
  bool ByToken(const Exchange& exchange) const;

 private:
  std::vector<AddressRange> ranges_;
  std::string token_file_;
};

}  // namespace gputally
