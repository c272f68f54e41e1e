#pragma once

#include <array>
#include <string>
#include <string_view>

#include "model/inventory/report.h"
#include "sources/nvml/options.h"

// Lines between the serving process and the driver child. Both are the same binary, so the format
// is private and has no version. Decoding throws std::exception on a broken line.
namespace gputally::wire {

std::string Encode(const nvml::Options& options);
nvml::Options DecodeOptions(std::string_view line);

std::string Encode(const DriverMessage& message);
DriverMessage DecodeMessage(std::string_view line);

// The line of a CrashReport. It allocates nothing, so a signal handler may call it.
using CrashBuffer = std::array<char, 128>;
std::string_view EncodeCrash(int index, std::string_view call, CrashBuffer& buffer);

}  // namespace gputally::wire
