#include "config/field.h"

#include <fmt/core.h>
#include <sys/un.h>

#include <algorithm>
#include <climits>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <utility>

#include "base/address.h"
#include "base/dates.h"
#include "base/host_list.h"
#include "base/text.h"
#include "base/units.h"

namespace gputally {
namespace {

// What a member with one scalar value needs, to become a Field.
template <typename T>
struct Scalar {
  std::string value_name;
  std::string expected;
  std::function<std::optional<T>(const std::string&)> parse;
  std::function<std::string(const T&)> format;
  // What refused text probably meant. It is offered only if it would be accepted.
  std::function<std::string(const std::string&)> guess;
};

template <typename T>
Field ScalarField(T& member, const Scalar<T>& scalar) {
  const auto read = [&member, scalar](const Value& value) {
    const std::string text = value.Text(scalar.expected);
    if (std::optional<T> parsed = scalar.parse(text)) {
      member = std::move(*parsed);
      return;
    }
    const std::string guess = scalar.guess ? scalar.guess(text) : "";
    value.Refuse(scalar.expected, scalar.parse(guess) ? guess : "");
  };
  return {scalar.value_name, scalar.expected, read,
          [&member, format = scalar.format] { return format(member); }};
}

Field TextField(std::string& member, std::string value_name, std::string expected,
                bool (*accepts)(const std::string&),
                std::function<std::string(const std::string&)> guess = nullptr) {
  const auto parse = [accepts](const std::string& text) {
    const bool printable = text.size() < PATH_MAX && Printable(text, PATH_MAX) == text;
    return printable && accepts(text) ? std::optional(text) : std::nullopt;
  };
  return ScalarField(member,
                     {std::move(value_name), std::move(expected), parse,
                      [](const std::string& text) { return ToYaml(text); }, std::move(guess)});
}

// `check` sees each item with those before it, and throws if it is wrong.
Field ListField(std::vector<std::string>& member, const std::string& expected,
                const std::function<void(const Value&, const std::vector<std::string>&)>& check) {
  const auto read = [&member, expected, check](const Value& value) {
    const YamlNode list = value.AsList(expected);
    member.clear();
    for (const YamlNode& item : list.children) {
      check(value.Part(item), member);
      member.push_back(item.text);
    }
  };
  return {"LIST", expected, read, [&member] { return ToYaml(member); }};
}

bool Contains(const std::vector<std::string>& items, const std::string& item) {
  return std::ranges::find(items, item) != items.end();
}

std::optional<bool> ParseSwitch(const std::string& text) {
  if (Contains({"true", "yes", "on", "1"}, LowerCase(text))) return true;
  if (Contains({"false", "no", "off", "0"}, LowerCase(text))) return false;
  return std::nullopt;
}

// No fraction has thousands, so a comma can only be a decimal one.
std::optional<double> ParseFraction(std::string text) {
  std::ranges::replace(text, ',', '.');
  // Unlike a division by 100, an exponent gives the very number that the decimal form would.
  if (text.ends_with('%')) text = std::string(Trim(text.substr(0, text.size() - 1))) + "e-2";
  const std::optional<double> fraction = ParseNumber<double>(text);
  return fraction > 0.0 && fraction <= 1.0 ? fraction : std::nullopt;
}

// Unlike FormatSize, it never rounds.
std::string FormatExactSize(uint64_t bytes) {
  constexpr std::string_view kUnits[] = {"B", "KiB", "MiB", "GiB", "TiB"};
  size_t unit = 0;
  for (; bytes % 1024 == 0 && unit + 1 < std::size(kUnits); ++unit) bytes /= 1024;
  return fmt::format("{}{}", bytes, kUnits[unit]);
}

template <auto kParse>
bool Parses(const std::string& text) {
  try {
    kParse(text);
    return true;
  } catch (const std::invalid_argument&) {
    return false;
  }
}

}  // namespace

Field SwitchField(bool& member) {
  return ScalarField(
      member, {"", "true or false", ParseSwitch, [](bool on) { return on ? "true" : "false"; }});
}

Field CountField(int& member, int min, int max) {
  const auto parse = [min, max](const std::string& text) {
    const std::optional<int> count = ParseNumber<int>(text);
    return count >= min && count <= max ? count : std::nullopt;
  };
  return ScalarField(member, {"N", fmt::format("a whole number from {} to {}", min, max), parse,
                              [](int count) { return std::to_string(count); }});
}

Field DurationField(Settings::Duration& member, Settings::Duration min, Settings::Duration max) {
  const auto parse = [min, max](const std::string& text) {
    const std::optional<Settings::Duration> duration = ParseDuration(text);
    return duration >= min && duration <= max ? duration : std::nullopt;
  };
  const auto guess = [](const std::string& text) {
    return ParseNumber<double>(text) ? text + "s" : LowerCase(text);
  };
  const std::string expected =
      fmt::format("a time with a unit, from {} to {}", FormatDuration(min), FormatDuration(max));
  return ScalarField(member, {"DURATION", expected, parse, FormatDuration, guess});
}

Field SizeField(uint64_t& member, uint64_t min) {
  const auto parse = [min](const std::string& text) {
    const std::optional<uint64_t> size = ParseSize(text);
    return size >= min ? size : std::nullopt;
  };
  const std::string expected = "a size with a unit, of at least " + FormatExactSize(min);
  return ScalarField(member, {"SIZE", expected, parse, FormatExactSize});
}

Field FractionField(double& member) {
  return ScalarField(member, {"FRACTION", "above 0 and at most 1", ParseFraction,
                              [](double fraction) { return fmt::format("{}", fraction); },
                              [](const std::string& text) { return text + "%"; }});
}

// `names` are in the order of the enum.
template <typename Enum>
static Field ChoiceField(Enum& member, const std::string& value_name, const std::string& expected,
                         const std::vector<std::string>& names) {
  const auto parse = [names](const std::string& text) -> std::optional<Enum> {
    const auto name = std::ranges::find(names, LowerCase(text));
    if (name == names.end()) return std::nullopt;
    return static_cast<Enum>(name - names.begin());
  };
  return ScalarField(member,
                     {value_name, expected, parse,
                      [names](Enum choice) { return names.at(static_cast<size_t>(choice)); },
                      [names](const std::string& text) { return SimilarName(text, names); }});
}

Field LevelField(log::Level& member) {
  return ChoiceField(member, "LEVEL", "debug, info, warning or error",
                     {"debug", "info", "warning", "error"});
}

Field VisibilityField(Settings::Visibility& member) {
  return ChoiceField(member, "all|own", "all or own", {"all", "own"});
}

Field PathField(std::string& member) {
  return TextField(member, "PATH", "a path", [](const std::string& text) { return !text.empty(); });
}

Field OptionalPathField(std::string& member) {
  return TextField(member, "PATH", "a path, or empty", [](const std::string&) { return true; });
}

Field HostNameField(std::string& member) {
  return TextField(member, "NAME", "a name with no spaces, or empty",
                   [](const std::string& text) { return text.find(' ') == std::string::npos; });
}

Field HostListField(std::string& member) {
  const std::string expected = "a host list such as gpu[01-16],big:9000, or empty";
  const auto read = [&member, expected](const Value& value) {
    std::vector<std::string> entries;
    for (const YamlNode& item : value.node().children)
      entries.push_back(value.Part(item).Text(expected));
    member =
        value.node().kind == YamlNode::Kind::kSequence ? Join(entries, ",") : value.Text(expected);
    try {
      ExpandHosts(member);
    } catch (const std::invalid_argument& error) {
      value.Fail(fmt::format("is '{}', but {}", Printable(member, 80), error.what()));
    }
  };
  return {"HOSTS", expected, read, [&member] { return ToYaml(member); }};
}

Field TimeZoneField(std::string& member) {
  return TextField(member, "ZONE", "a zone in /usr/share/zoneinfo such as Europe/Berlin, or empty",
                   [](const std::string& text) { return text.empty() || IsTimeZone(text); });
}

// Every user can read the configuration file, so a password does not belong there.
Field UrlField(std::string& member) {
  return TextField(
      member, "URL", "a URL such as http://prometheus:9090 with no password in it, or empty",
      [](const std::string& text) {
        return text.empty() || ((text.starts_with("http://") || text.starts_with("https://")) &&
                                text.find_first_of("@?# ") == std::string::npos);
      });
}

Field SocketField(std::string& member) {
  constexpr size_t kMaxBytes = sizeof(sockaddr_un::sun_path) - 1;
  return TextField(member, "PATH", fmt::format("a path of at most {} bytes, or empty", kMaxBytes),
                   [](const std::string& text) { return text.size() <= kMaxBytes; });
}

Field CgroupField(std::string& member) {
  return TextField(
      member, "CGROUP", "a cgroup's path with no .. in it, or empty",
      [](const std::string& text) { return std::ranges::count(Split(text, "/"), "..") == 0; });
}

Field ListenAddressField(std::string& member) {
  return TextField(member, "ADDRESS", "host:port, [IPv6]:port or :port, with a port up to 65535",
                   Parses<ParseListenAddress>, [](const std::string& text) {
                     return ParseNumber<uint16_t>(text) ? ":" + text
                                                        : text + Settings::Web().listen_address;
                   });
}

Field AddressRangesField(std::vector<std::string>& member) {
  constexpr char kExpected[] = "a list of IP addresses or ranges such as 10.0.0.0/8";
  return ListField(member, kExpected, [](const Value& item, const std::vector<std::string>&) {
    if (Parses<ParseAddressRange>(item.node().text)) return;
    item.RefuseItem("an IP address or a range such as 10.0.0.0/8");
  });
}

// A UUID is whatever text the driver gives, so only what cannot name any GPU is refused.
Field GpuNamesField(std::vector<std::string>& member) {
  const auto check = [](const Value& item, const std::vector<std::string>&) {
    const std::string& text = item.node().text;
    const bool is_word =
        !text.empty() && text.find(' ') == std::string::npos && Printable(text, PATH_MAX) == text;
    const bool is_negative = text.starts_with('-') && ParseNumber<double>(text);
    if (!is_word || is_negative) {
      item.RefuseItem(
          "a GPU's UUID, index, serial number or PCI address; `gputally devices` lists them");
    }
  };
  return ListField(member, "a list of GPUs, by UUID, index, serial number or PCI address", check);
}

Field SlurmGpusField(std::vector<std::string>& member) {
  const auto check = [](const Value& item, const std::vector<std::string>& earlier) {
    const std::string& text = item.node().text;
    if (text.empty() || text.find_first_of(" /[") != std::string::npos || Printable(text) != text) {
      item.RefuseItem("one GPU's UUID, index or device name, such as nvidia2");
    }
    if (Contains(earlier, text)) item.Fail(fmt::format("has {} twice; write it once", text));
  };
  return ListField(member, "a list of GPUs or MIG instances, by UUID, index or device name", check);
}

Field XidsField(std::vector<int>& member, bool with_sxids) {
  const int max = with_sxids ? 99'999 : 9'999;
  const std::string each = with_sxids ? "the number of an Xid or SXid, such as 63 or 12028"
                                      : "the number of an Xid, such as 63";
  const std::string expected =
      with_sxids ? "a list of Xid and SXid numbers" : "a list of Xid numbers";
  const auto read = [&member, max, each, expected](const Value& value) {
    const YamlNode list = value.AsList(expected);
    member.clear();
    for (const YamlNode& item : list.children) {
      const int code = ParseNumber<int>(item.text).value_or(0);
      if (code < 1 || code > max) value.Part(item).RefuseItem(each);
      member.push_back(code);
    }
  };
  const auto show = [&member] {
    std::vector<std::string> codes;
    codes.reserve(member.size());
    for (const int code : member) codes.push_back(std::to_string(code));
    return ToYaml(codes);
  };
  return {"LIST", expected, read, show};
}

Field SubsetField(std::vector<std::string>& member, const std::vector<std::string>& choices) {
  const auto check = [choices](const Value& item, const std::vector<std::string>& earlier) {
    const std::string& text = item.node().text;
    if (!Contains(choices, text)) {
      item.RefuseItem("one of " + Join(choices, ", "), SimilarName(text, choices));
    }
    if (Contains(earlier, text)) item.Fail(fmt::format("has {} twice; write it once", text));
  };
  return ListField(member, "a list of any of " + Join(choices, ", "), check);
}

}  // namespace gputally
