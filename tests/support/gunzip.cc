#include "support/gunzip.h"

#include <gtest/gtest.h>
#include <libdeflate.h>

#include <memory>

namespace gputally {

std::string Gunzip(std::string_view packed) {
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> decompressor(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  std::string plain(4U << 20U, '\0');
  size_t size = 0;
  EXPECT_EQ(libdeflate_gzip_decompress(decompressor.get(), packed.data(), packed.size(),
                                       plain.data(), plain.size(), &size),
            LIBDEFLATE_SUCCESS);
  return plain.substr(0, size);
}

}  // namespace gputally
