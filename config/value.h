#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/yaml.h"

namespace gputally {

// A setting as the user wrote it, with all that an error about it must name. A flag's or a
// variable's text is a scalar node. The node must outlive the value.
class Value {
 public:
  enum class Source { kFile, kText };

  // `origin` is the name of the file, flag or variable.
  Value(const YamlNode& node, std::string key, std::string origin, Source source);

  const YamlNode& node() const { return *node_; }
  const std::string& key() const { return key_; }

  // A member of this map, an item of this list, or another reading of this value.
  Value Part(const YamlNode& part) const;

  // "gputally.yaml:7", or the flag or variable.
  std::string Where() const;

  // The scalar without space around it; empty for null. Refuses a list or a map.
  std::string Text(std::string_view expected) const;

  // The node, but a flag's or a variable's text is read as YAML.
  YamlNode AsYaml() const;

  // A sequence, from a sequence or from text with commas. An item that is no scalar has no text.
  YamlNode AsList(std::string_view expected) const;

  // Throws UsageError: "WHERE: KEY is VALUE, but must be EXPECTED; did you mean GUESS?"
  [[noreturn]] void Refuse(std::string_view expected, std::string_view guess = "") const;

  // The same for an item of a list: "WHERE: KEY has VALUE, but each must be ..."
  [[noreturn]] void RefuseItem(std::string_view expected, std::string_view guess = "") const;

  // Throws UsageError for a key that does not exist, and offers `nearest` in its place.
  [[noreturn]] void FailAsUnknown(std::string_view nearest) const;

  // Throws UsageError: "WHERE: KEY PROBLEM"
  [[noreturn]] void Fail(std::string_view problem) const;

 private:
  const YamlNode* node_;
  std::string key_;
  std::string origin_;
  Source source_;
};

// The name most like `word`. The right last part under the wrong section counts as near.
std::string NearestName(std::string_view word, const std::vector<std::string>& names);

// The same, but empty if even that name is more unlike `word` than like it.
std::string SimilarName(std::string_view word, const std::vector<std::string>& names);

// YAML that reads back as the same text, or list of texts.
std::string ToYaml(std::string_view text);
std::string ToYaml(const std::vector<std::string>& items);

// Whether `text` is one or more ASCII letters, digits, dots, dashes and underscores.
bool IsPlainName(std::string_view text);

}  // namespace gputally
