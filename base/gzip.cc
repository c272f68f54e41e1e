#include "base/gzip.h"

#include <libdeflate.h>

#include <memory>
#include <new>

namespace gputally {

// The buffers here are not zeroed, so that only the pages that the result needs are touched.

std::string Gzip(std::string_view text, int level) {
  // A compressor costs microseconds to make, and 200 KiB to keep.
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(level), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  const size_t room = libdeflate_gzip_compress_bound(compressor.get(), text.size());
  const auto buffer = std::make_unique_for_overwrite<char[]>(room);
  return {buffer.get(),
          libdeflate_gzip_compress(compressor.get(), text.data(), text.size(), buffer.get(), room)};
}

std::optional<std::string> Gunzip(std::string_view packed, size_t max_bytes) {
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)>
      decompressor(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!decompressor) throw std::bad_alloc();
  const auto buffer = std::make_unique_for_overwrite<char[]>(max_bytes);
  size_t size = 0;
  if (libdeflate_gzip_decompress(decompressor.get(), packed.data(), packed.size(), buffer.get(),
                                 max_bytes, &size) != LIBDEFLATE_SUCCESS) {
    return std::nullopt;
  }
  return std::string(buffer.get(), size);
}

}  // namespace gputally
