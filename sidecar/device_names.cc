#include "sidecar/device_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <optional>

#include "base/text.h"

namespace gputally {
namespace {

constexpr std::string_view kUnknownForm = "its id has no form that is known to name a GPU";

// Takes "gi3" off the front of `text`, given "gi", and returns 3.
std::optional<uint32_t> TakeNumbered(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return std::nullopt;
  const size_t end = std::min(text.find_first_not_of("0123456789", prefix.size()), text.size());
  const auto number = ParseNumber<uint32_t>(text.substr(prefix.size(), end - prefix.size()));
  if (number) text.remove_prefix(end);
  return number;
}

// Strict, since plugins that share GPUs make up ids such as GPU-<uuid>-3, and then put the pod on
// whichever GPU their own scheduler chose.
bool IsBareUuid(std::string_view text) {
  constexpr std::string_view kShape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  return std::ranges::equal(text, kShape, [](unsigned char c, char shape) {
    return shape == '-' ? c == '-' : std::isxdigit(c) != 0;
  });
}

bool IsPrefixedUuid(std::string_view text) {
  return (text.starts_with("GPU-") || text.starts_with("MIG-")) && IsBareUuid(text.substr(4));
}

// GKE's plugin: nvidia0, nvidia0/gi3, and either with /vgpu1. The first number is the minor.
std::optional<std::string> GkeFile(std::string_view id) {
  const auto minor = TakeNumbered(id, "nvidia");
  if (!minor) return std::nullopt;
  const auto instance = TakeNumbered(id, "/gi");
  TakeNumbered(id, "/vgpu");
  if (!id.empty()) return std::nullopt;
  return instance ? fmt::format("nvidia{}.{}", *minor, *instance) : fmt::format("nvidia{}", *minor);
}

// NVIDIA's plugin gives a UUID, with ::N after it for a time slice or an MPS share.
DeviceName NameOfPluginDevice(std::string_view resource, std::string_view id) {
  if (!resource.starts_with("nvidia.com/")) return {};
  // The domain also has network cards, and GPUs that are passed to virtual machines.
  const bool is_gpu =
      resource.starts_with("nvidia.com/gpu") || resource.starts_with("nvidia.com/mig-");
  const std::string_view uuid = id.substr(0, id.find("::"));
  if (IsPrefixedUuid(uuid) || (is_gpu && IsBareUuid(uuid))) return {.file = std::string(uuid)};
  if (const auto file = GkeFile(id)) return {.file = *file};
  return is_gpu ? DeviceName{.why_unknown = kUnknownForm} : DeviceName{};
}

// NVIDIA's DRA driver: gpu-MINOR, gpu-MINOR-mig-PROFILE-PROFILE_ID-FIRST_SLICE, and gpu-vfio-N for
// a GPU that is passed to a virtual machine.
DeviceName NameOfDraDevice(std::string_view driver, std::string_view id) {
  if (driver != "gpu.nvidia.com" || id.starts_with("gpu-vfio-")) return {};
  const auto minor = TakeNumbered(id, "gpu-");
  if (minor && id.empty()) return {.file = fmt::format("nvidia{}", *minor)};
  if (minor && id.starts_with("-mig-")) {
    return {.why_unknown = "DRA names a MIG instance by its placement, not by its id or UUID"};
  }
  return {.why_unknown = kUnknownForm};
}

}  // namespace

DeviceName NameOf(const PodDevice& device) {
  return device.source == PodDevice::Source::kDra ? NameOfDraDevice(device.provider, device.id)
                                                  : NameOfPluginDevice(device.provider, device.id);
}

bool IsDeviceFile(std::string_view name) {
  if (IsPrefixedUuid(name) || IsBareUuid(name)) return true;
  if (TakeNumbered(name, kUnidentified)) return name.empty();
  if (!TakeNumbered(name, "nvidia")) return false;
  TakeNumbered(name, ".");
  return name.empty();
}

}  // namespace gputally
