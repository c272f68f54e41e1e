#include "config/load.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <utility>

#include "base/text.h"
#include "base/usage_error.h"
#include "config/keys.h"
#include "config/yaml.h"

namespace gputally {
namespace {

using Kind = YamlNode::Kind;
using Spelling = std::string (*)(std::string_view key);

// Kubernetes gives each pod variables for every Service, and ours is likely named gputally.
bool IsForSomeoneElse(std::string_view name, std::string_view value) {
  const auto has = [name](std::string_view part) { return name.find(part) != std::string::npos; };
  const bool kubernetes = name == "GPUTALLY_PORT" || has("_SERVICE_") || has("_PORT_") ||
                          (name.ends_with("_PORT") && value.starts_with("tcp://"));
  return kubernetes || !name.starts_with("GPUTALLY_") || name.starts_with("GPUTALLY_TEST_");
}

std::optional<std::string> NamedFile(const NamedValues& values, Spelling spell) {
  const auto named = values.find(spell(kConfigFileKey));
  if (named == values.end()) return std::nullopt;
  if (!named->second.empty()) return named->second;
  throw UsageError(named->first + " is empty, but must name a file; for none, name /dev/null");
}

std::optional<std::string> ChooseFile(const NamedValues& flags, const NamedValues& environment) {
  if (auto file = NamedFile(flags, FlagName)) return file;
  if (auto file = NamedFile(environment, VariableName)) return file;
  // A file that may be there but cannot be reached is an error, not a reason to use defaults.
  if (access(kDefaultConfigFile, F_OK) != 0 && errno == ENOENT) return std::nullopt;
  return kDefaultConfigFile;
}

void RefuseContradictions(const LoadedSettings& loaded) {
  const Settings::Health& health = loaded.settings.health;
  const auto both = std::ranges::find_first_of(health.fault_xids, health.ignore_xids);
  if (both == health.fault_xids.end()) return;
  throw UsageError(fmt::format(
      "{}: health.fault_xids has {}, but so has health.ignore_xids ({}); take it out of one",
      loaded.origins.at("health.fault_xids"), *both, loaded.origins.at("health.ignore_xids")));
}

// Applies each source in turn to the settings of one LoadedSettings.
class Loader {
 public:
  explicit Loader(LoadedSettings& loaded) : loaded_(loaded), keys_(KeysOf(loaded.settings)) {}

  // Comes first: any origin that it finds is from the same file.
  void ApplyFile(const std::string& path) {
    const YamlNode root = ReadYamlFile(path);
    loaded_.file = path;
    ApplySection(Value(root, "", path, Value::Source::kFile));
  }

  void ApplyText(const NamedValues& values, Spelling spell) {
    for (const Key& key : keys_) {
      const auto given = values.find(spell(key.name));
      if (given == values.end()) continue;
      const YamlNode node = {.kind = Kind::kScalar, .text = given->second};
      Apply(key, Value(node, key.name, given->first, Value::Source::kText));
    }
  }

  // What to say of a flag or variable, if it names no setting.
  std::optional<std::string> Complaint(const std::string& name, Spelling spell) const {
    std::vector<std::string> names = {spell(kConfigFileKey)};
    for (const Key& key : keys_) names.push_back(spell(key.name));
    if (std::ranges::count(names, name) > 0) return std::nullopt;
    return fmt::format("{} is not a setting; did you mean {}?", Printable(name),
                       NearestName(name, names));
  }

  void ForgetOriginsOfDefaults() {
    Settings defaults;
    const std::vector<Key> default_keys = KeysOf(defaults);
    for (size_t i = 0; i < keys_.size(); ++i) {
      if (keys_[i].field.show() != default_keys[i].field.show()) continue;
      loaded_.origins.erase(keys_[i].name);
    }
  }

 private:
  void Apply(const Key& key, const Value& value) {
    key.field.read(value);
    loaded_.origins[key.name] = value.Where();
  }

  void ApplySection(const Value& section) {
    const YamlNode& node = section.node();
    if (node.kind == Kind::kScalar || node.kind == Kind::kSequence) {
      section.Refuse("lines of `key: value`, with a space after the colon and no dash in front");
    }
    for (const YamlNode& child : node.children) ApplyMember(section.Part(child));
  }

  void ApplyMember(const Value& value) {
    const auto key = std::ranges::find(keys_, value.key(), &Key::name);
    if (key == keys_.end()) {
      if (!IsSection(value.key())) value.FailAsUnknown(NearestKey(value));
      ApplySection(value);
      return;
    }
    // `a.b: 1` and `a: {b: 1}` are two keys to YAML, but one setting.
    if (const auto earlier = loaded_.origins.find(key->name); earlier != loaded_.origins.end()) {
      value.Fail(fmt::format("is already at {}; write it once", earlier->second));
    }
    Apply(*key, value);
  }

  bool IsSection(const std::string& name) const {
    return std::ranges::any_of(
        keys_, [&name](const Key& key) { return key.name.starts_with(name + "."); });
  }

  std::string NearestKey(const Value& value) const {
    const bool may_be_section =
        value.node().kind == Kind::kMap ||
        (value.node().kind == Kind::kNull && value.key().find('.') == std::string::npos);
    std::vector<std::string> names;
    for (const Key& key : keys_) {
      names.push_back(key.name);
      const std::string section = key.name.substr(0, key.name.rfind('.'));
      if (may_be_section && !value.key().starts_with(section + ".")) names.push_back(section);
    }
    return NearestName(value.key(), names);
  }

  LoadedSettings& loaded_;
  std::vector<Key> keys_;
};

}  // namespace

LoadedSettings LoadSettings(const NamedValues& flags, const NamedValues& environment) {
  LoadedSettings loaded;
  Loader loader(loaded);
  for (const auto& [name, value] : flags) {
    if (const auto complaint = loader.Complaint(name, FlagName)) throw UsageError(*complaint);
  }
  for (const auto& [name, value] : environment) {
    if (IsForSomeoneElse(name, value)) continue;
    if (auto complaint = loader.Complaint(name, VariableName)) {
      loaded.warnings.push_back(std::move(*complaint));
    }
  }
  if (const auto file = ChooseFile(flags, environment)) loader.ApplyFile(*file);
  loader.ApplyText(environment, VariableName);
  loader.ApplyText(flags, FlagName);
  RefuseContradictions(loaded);
  // Every local user can come from the loopback address.
  if (loaded.settings.owners.are_private() && !loaded.origins.contains("web.trusted")) {
    loaded.settings.web.trusted.clear();
    loaded.origins["web.trusted"] = loaded.origins.at("owners.visibility");
  }
  loader.ForgetOriginsOfDefaults();
  return loaded;
}

}  // namespace gputally
