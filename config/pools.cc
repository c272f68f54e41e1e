#include "config/pools.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "base/text.h"

namespace gputally {
namespace {

using Kind = YamlNode::Kind;

constexpr size_t kMaxPools = 64;
constexpr size_t kMaxNameBytes = 64;
constexpr int kMaxDevices = 4096;
constexpr char kExpectedPools[] =
    "pools by name, such as {dpu: {devices: 4}, fast: {gpus: [0, 1]}}";

std::optional<std::string> ParseGpu(std::string_view text) {
  const std::optional<int> index = ParseNumber<int>(text);
  if (index >= 0 && index < kMaxDevices) return std::to_string(*index);
  constexpr size_t kShortestSerial = 10;
  if (text.size() >= kShortestSerial && ParseNumber<uint64_t>(text)) return std::string(text);
  constexpr std::string_view kShape = "gpu-########-####-####-####-############";
  const std::string lower = LowerCase(text);
  const auto fits = [](char c, char shape) {
    return shape == '#' ? (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f') : c == shape;
  };
  if (std::ranges::equal(lower, kShape, fits)) return "GPU" + lower.substr(3);
  // A UUID of another form is opaque. Only its length tells it from a slip such as "all" or "0-3".
  constexpr size_t kShortestUuid = 16;
  const bool opaque =
      text.size() >= kShortestUuid && !lower.starts_with("gpu-") && !lower.starts_with("mig-") &&
      std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~' && c != ','; });
  return opaque ? std::optional(std::string(text)) : std::nullopt;
}

std::vector<std::string> ReadGpus(const Value& value) {
  const YamlNode list = value.AsList("a list of GPUs, by index or UUID");
  if (list.children.size() > kMaxDevices) {
    value.Fail(fmt::format("has {} GPUs, but may have {}", list.children.size(), kMaxDevices));
  }
  std::vector<std::string> gpus;
  for (const YamlNode& item : list.children) {
    const std::optional<std::string> gpu = ParseGpu(item.text);
    if (!gpu)
      value.Part(item).RefuseItem(
          "a GPU's index, serial number or whole UUID; `gputally devices` lists them");
    if (std::ranges::count(gpus, *gpu) > 0) {
      value.Part(item).Fail(fmt::format("has {} twice; write it once", *gpu));
    }
    gpus.push_back(*gpu);
  }
  return gpus;
}

Settings::Pool ReadPool(const Value& value) {
  const YamlNode& node = value.node();
  if (!IsPlainName(node.key) || node.key.size() > kMaxNameBytes) {
    value.Fail(fmt::format("has a bad name; use 1 to {} of A-Z a-z 0-9 _ . -", kMaxNameBytes));
  }
  if (node.key == "default") value.Fail("always exists and holds every GPU; choose another name");
  if (node.kind != Kind::kMap) {
    value.Refuse("{devices: N} or {gpus: [...]}",
                 ParseNumber<unsigned>(node.text) ? fmt::format("{{devices: {}}}", node.text) : "");
  }
  Settings::Pool pool = {.name = node.key};
  for (const YamlNode& child : node.children) {
    const Value member = value.Part(child);
    if (child.key == "devices") {
      CountField(pool.devices, 0, kMaxDevices).read(member);
    } else if (child.key == "gpus") {
      pool.gpus = ReadGpus(member);
    } else {
      member.FailAsUnknown(NearestName(child.key, {"devices", "gpus"}));
    }
  }
  if (node.children.size() != 1) value.Fail("must have exactly one of devices and gpus");
  return pool;
}

std::vector<Settings::Pool> ReadPools(const Value& text) {
  const YamlNode yaml = text.AsYaml();
  const Value value = text.Part(yaml);
  if (yaml.kind != Kind::kMap && yaml.kind != Kind::kNull) value.Refuse(kExpectedPools);
  if (yaml.children.size() > kMaxPools) {
    value.Fail(fmt::format("has {} pools, but may have {}", yaml.children.size(), kMaxPools));
  }
  std::vector<Settings::Pool> pools;
  pools.reserve(yaml.children.size());
  for (const YamlNode& pool : yaml.children) pools.push_back(ReadPool(value.Part(pool)));
  return pools;
}

std::string ShowPools(const std::vector<Settings::Pool>& pools) {
  std::vector<std::string> written;
  written.reserve(pools.size());
  for (const Settings::Pool& pool : pools) {
    const std::string members =
        pool.gpus.empty() ? fmt::format("devices: {}", pool.devices) : "gpus: " + ToYaml(pool.gpus);
    written.push_back(fmt::format("{}: {{{}}}", ToYaml(pool.name), members));
  }
  return fmt::format("{{{}}}", Join(written, ", "));
}

}  // namespace

Field PoolsField(std::vector<Settings::Pool>& member) {
  return {"YAML", kExpectedPools, [&member](const Value& value) { member = ReadPools(value); },
          [&member] { return ShowPools(member); }};
}

}  // namespace gputally
