#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

namespace gputally {

std::string Gzip(std::string_view text);

// Nothing if it is damaged, or holds more than 64 MiB. What follows its end is ignored.
std::optional<std::string> Gunzip(std::string_view packed);

// Nothing, with errno set, if the file is missing, unreadable or torn (EBADMSG).
std::optional<std::string> ReadGzipFile(const std::string& path);

// For a small file that often changes. It is overwritten in place, which costs the disk least and
// usually works on a full one; gzip's checksum shows a torn write. Root gives the file to its
// directory's owner, or one run by hand would leave a file that the service cannot use. Returns
// false with errno set.
bool OverwriteGzipFile(const std::string& path, std::string_view text, mode_t mode,
                       bool sync = false);

}  // namespace gputally
