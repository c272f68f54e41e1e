#include "config/value.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/text.h"
#include "base/usage_error.h"

namespace gputally {
namespace {

using Kind = YamlNode::Kind;

constexpr size_t kMaxQuotedBytes = 120;

size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (c == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

std::string_view LastPart(std::string_view key) { return key.substr(key.rfind('.') + 1); }

std::string Describe(const YamlNode& node) {
  if (node.kind == Kind::kSequence) return "a list";
  if (node.kind == Kind::kMap) return "a section";
  return Trim(node.text).empty() ? "empty" : Printable(Trim(node.text), kMaxQuotedBytes);
}

std::string Hint(std::string_view guess) {
  return guess.empty() ? "" : fmt::format("; did you mean {}?", Printable(guess, kMaxQuotedBytes));
}

}  // namespace

Value::Value(const YamlNode& node, std::string key, std::string origin, Source source)
    : node_(&node), key_(std::move(key)), origin_(std::move(origin)), source_(source) {}

Value Value::Part(const YamlNode& part) const {
  const std::string_view dot = key_.empty() || part.key.empty() ? "" : ".";
  return {part, fmt::format("{}{}{}", key_, dot, part.key), origin_, source_};
}

std::string Value::Where() const {
  if (source_ == Source::kText) return Printable(origin_);
  return fmt::format("{}:{}", Printable(origin_), node_->line);
}

std::string Value::Text(std::string_view expected) const {
  if (node_->kind == Kind::kSequence || node_->kind == Kind::kMap) Refuse(expected);
  return std::string(Trim(node_->text));
}

YamlNode Value::AsYaml() const {
  const bool is_text = source_ == Source::kText && node_->kind == Kind::kScalar;
  YamlNode yaml = is_text ? ParseYaml(node_->text, origin_) : *node_;
  yaml.key.clear();
  return yaml;
}

YamlNode Value::AsList(std::string_view expected) const {
  if (node_->kind == Kind::kSequence || Trim(node_->text).starts_with('[')) {
    YamlNode list = AsYaml();
    if (list.kind != Kind::kSequence) Refuse(expected);
    for (YamlNode& item : list.children) item.text = std::string(Trim(item.text));
    return list;
  }
  YamlNode list = {.kind = Kind::kSequence, .line = node_->line};
  const std::string text = Text(expected);
  for (const std::string_view item : Split(text, ", \t\n")) {
    list.children.push_back({.kind = Kind::kScalar, .text = std::string(item), .line = list.line});
  }
  return list;
}

void Value::Refuse(std::string_view expected, std::string_view guess) const {
  Fail(fmt::format("is {}, but must be {}{}", Describe(*node_), expected, Hint(guess)));
}

void Value::RefuseItem(std::string_view expected, std::string_view guess) const {
  const std::string item = Describe(*node_);
  Fail(fmt::format("has {}, but each item must be {}{}", item == "empty" ? "an empty item" : item,
                   expected, Hint(guess)));
}

void Value::FailAsUnknown(std::string_view nearest) const {
  const bool lacks_space = node_->key.find(':') != std::string::npos;
  Fail("is not a setting" + (lacks_space ? "; put a space after the colon" : Hint(nearest)));
}

void Value::Fail(std::string_view problem) const {
  const std::string subject = key_.empty() ? "the file" : Printable(key_, kMaxQuotedBytes);
  throw UsageError(fmt::format("{}: {} {}", Where(), subject, problem));
}

std::string NearestName(std::string_view word, const std::vector<std::string>& names) {
  const std::string wanted = LowerCase(word.substr(0, kMaxQuotedBytes));
  const auto distance = [&wanted](const std::string& name) {
    const std::string lower = LowerCase(name);
    const size_t whole = EditDistance(wanted, lower);
    return LastPart(wanted) == LastPart(lower) ? std::min<size_t>(whole, 2) : whole;
  };
  return *std::ranges::min_element(names, {}, distance);
}

std::string SimilarName(std::string_view word, const std::vector<std::string>& names) {
  const std::string name = NearestName(word, names);
  const size_t distance = EditDistance(LowerCase(word.substr(0, kMaxQuotedBytes)), name);
  return 2 * distance <= name.size() ? name : "";
}

std::string ToYaml(std::string_view text) {
  std::string bare(text);
  std::ranges::replace(bare, '/', '_');
  const bool starts_like_syntax = text.starts_with('-') || text.starts_with("...");
  if (IsPlainName(bare) && !starts_like_syntax && LowerCase(text) != "null") {
    return std::string(text);
  }
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c;
  }
  return quoted + '"';
}

std::string ToYaml(const std::vector<std::string>& items) {
  std::vector<std::string> written;
  written.reserve(items.size());
  for (const std::string& item : items) written.push_back(ToYaml(item));
  return fmt::format("[{}]", Join(written, ", "));
}

bool IsPlainName(std::string_view text) {
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyz0123456789_.-";
  return !text.empty() && LowerCase(text).find_first_not_of(kAllowed) == std::string::npos;
}

}  // namespace gputally
