#include "config/yaml.h"

#include <fmt/core.h>
#include <iconv.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <optional>
#include <set>
#include <sstream>
#include <utility>

#include "base/file.h"
#include "base/text.h"
#include "base/usage_error.h"

namespace gputally {
namespace {

using Kind = YamlNode::Kind;

constexpr size_t kMaxFileBytes = 1U << 20U;
constexpr size_t kMaxDepth = 16;
constexpr int kMaxNodes = 20'000;
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

[[noreturn]] void Fail(std::string_view name, int line, std::string_view problem) {
  throw UsageError(fmt::format("{}:{}: {}", Printable(name), line, problem));
}

// yaml-cpp can decode UTF-16, but never shows the decoded text. Without that text we could neither
// mend line endings nor find an unclosed quote, which yaml-cpp lets swallow the rest of the file.
std::string ToUtf8(std::string text, std::string_view name) {
  if (!text.starts_with("\xFF\xFE") && !text.starts_with("\xFE\xFF")) return text;
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    Fail(name, 1, "this system cannot read UTF-16; save the file as UTF-8");
  }
  std::string converted(text.size() * 2, '\0');
  char* in = text.data();
  char* out = converted.data();
  size_t in_left = text.size();
  size_t out_left = converted.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left > 0) Fail(name, 1, "the file is not valid UTF-16; save it as UTF-8");
  converted.resize(converted.size() - out_left);
  return converted;
}

struct Source {
  std::string text;   // UTF-8; every line ends in LF and is spaced as YAML wants.
  int bad_space = 0;  // The first line that was not spaced so, if any.
  std::string_view bad_space_problem;
};

// Turns tabs in the indent, and no-break spaces, into spaces. On a line with only a comment or
// nothing, that is all. On another it lets the parser reach the key, which the error then names.
void AddLine(std::string_view line, int number, Source& source) {
  const std::string_view before_comment = line.substr(0, line.find('#'));
  std::string_view problem;
  bool in_indent = true;
  for (size_t i = 0; i < before_comment.size(); ++i) {
    if (line.substr(i).starts_with(kNoBreakSpace)) {
      problem = "is written with a no-break space (U+00A0); use plain spaces";
      source.text += ' ';
      ++i;
    } else if (in_indent && line[i] == '\t') {
      problem = "is indented with a tab; use spaces";
      source.text += "  ";
    } else {
      in_indent = in_indent && line[i] == ' ';
      source.text += line[i];
    }
  }
  source.text += line.substr(before_comment.size());
  source.text += '\n';
  if (problem.empty() || in_indent || source.bad_space != 0) return;
  source.bad_space = number;
  source.bad_space_problem = problem;
}

// yaml-cpp does not end a line at a lone CR, takes a second byte order mark for part of the first
// key, and uses the byte 0x04 as its own mark for the end of the file.
Source Normalize(std::string_view text, std::string_view name) {
  text = WithoutByteOrderMark(text);
  Source source;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    for (const unsigned char byte : line) {
      if (byte >= ' ' || byte == '\t') continue;
      Fail(name, number,
           fmt::format("the byte 0x{:02x} is not text; save the file as plain UTF-8", byte));
    }
    AddLine(line, number, source);
    text.remove_prefix(line.size());
    if (!text.empty()) text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  }
  return source;
}

// Whether `text` starts with a quoted scalar that runs to its end.
bool HasUnclosedQuote(std::string_view text) {
  if (!text.starts_with('"') && !text.starts_with('\'')) return false;
  const char quote = text.front();
  const std::string_view escape = quote == '"' ? "\\" : "''";
  for (size_t i = 1; i < text.size(); ++i) {
    if (text.substr(i).starts_with(escape)) {
      ++i;
    } else if (text[i] == quote) {
      return false;
    }
  }
  return true;
}

// Builds the tree from the parser's events, and throws at the first that it will not take.
class TreeBuilder : public YAML::EventHandler {
 public:
  TreeBuilder(const Source& source, std::string_view name) : source_(source), name_(name) {}

  YamlNode Build() {
    std::istringstream stream(source_.text);
    try {
      YAML::Parser parser(stream);
      while (parser.HandleNextDocument(*this)) {
      }
    } catch (const YAML::Exception& error) {
      RefuseSyntax(error);
    }
    CheckSpacing(source_.bad_space);
    return std::move(root_);
  }

 private:
  struct Open {
    YamlNode node;
    std::optional<YamlNode> key;  // In a map, the one that waits for its value.
    std::set<std::string> keys;
  };

  // yaml-cpp also starts a document at text that it cannot place, and at a "," without end.
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (!std::exchange(started_, true)) return;
    CheckSpacing(Line(mark));
    Fail(name_, Line(mark),
         TextAt(mark).starts_with("---")
             ? "a second document starts here; remove the --- and merge the two"
             : "this does not belong to what is above; look for an indented first key or a stray "
               "character");
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t /*anchor*/) override {
    Add(NewNode(Kind::kNull, mark, ""));
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t /*anchor*/) override {
    Refuse(mark, "uses an alias, which is not supported; write the value out");
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    YamlNode node = NewNode(Kind::kScalar, mark, tag);
    std::string_view written = TextAt(mark);
    if (anchor != YAML::NullAnchor) {
      written = Trim(written.substr(std::min(written.find_first_of(" \t\n"), written.size())));
    }
    if (HasUnclosedQuote(written)) Refuse(mark, "opens a quote that is never closed; close it");
    if (written.starts_with("\u201C") || written.starts_with("\u2018")) {
      Refuse(mark, "starts with a curly quote; use a straight one");
    }
    node.text = value;
    Add(std::move(node));
    CheckSpacing(Line(mark));
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t /*anchor*/,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({NewNode(Kind::kSequence, mark, tag)});
  }
  void OnSequenceEnd() override { Close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t /*anchor*/,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({NewNode(Kind::kMap, mark, tag)});
  }
  void OnMapEnd() override { Close(); }

  YamlNode NewNode(Kind kind, const YAML::Mark& mark, std::string_view tag) {
    // "?" and "!" are what plain and quoted values get when they have no tag.
    if (tag.size() > 1) Refuse(mark, "has a tag, which is not supported; remove it");
    if (open_.size() > kMaxDepth) Refuse(mark, fmt::format("is over {} levels deep", kMaxDepth));
    if (++nodes_ > kMaxNodes) {
      Fail(name_, Line(mark), fmt::format("there are over {} keys and values", kMaxNodes));
    }
    return {.kind = kind, .line = Line(mark)};
  }

  void Close() {
    YamlNode node = std::move(open_.back().node);
    open_.pop_back();
    Add(std::move(node));
  }

  void Add(YamlNode node) {
    if (open_.empty()) {
      root_ = std::move(node);
      return;
    }
    Open& parent = open_.back();
    if (parent.node.kind == Kind::kMap && !parent.key) {
      AddKey(std::move(node), parent);
      return;
    }
    if (parent.key) {
      node.key = std::move(parent.key->text);
      node.line = parent.key->line;
      parent.key.reset();
    }
    parent.node.children.push_back(std::move(node));
  }

  void AddKey(YamlNode key, Open& map) {
    if (key.text.empty()) {
      Fail(name_, key.line,
           Subject() + " has a key that is empty or not text; quote text that looks like YAML");
    }
    map.key = std::move(key);
    if (map.keys.insert(map.key->text).second) return;
    const auto first = std::ranges::find(map.node.children, map.key->text, &YamlNode::key);
    Fail(name_, map.key->line,
         fmt::format("{} is already on line {}; write it once", Subject(), first->line));
  }

  void CheckSpacing(int line) const {
    if (source_.bad_space == 0 || line < source_.bad_space) return;
    Fail(name_, source_.bad_space, fmt::format("{} {}", Subject(), source_.bad_space_problem));
  }

  [[noreturn]] void RefuseSyntax(const YAML::Exception& error) const {
    CheckSpacing(Line(error.mark));
    // A few bytes show the place, and are too few to give away a secret.
    const std::string_view rest = TextAt(error.mark);
    const std::string at = Printable(rest.substr(0, rest.find_first_of(" \n")), 8);
    Fail(name_, Line(error.mark),
         fmt::format("{} is not valid YAML{}{} ({}); write `key: value`, indent a section's keys "
                     "alike, and quote a value that has YAML's punctuation",
                     Subject(), at.empty() ? "" : " at ", at, Printable(error.msg)));
  }

  [[noreturn]] void Refuse(const YAML::Mark& mark, std::string_view problem) const {
    Fail(name_, Line(mark), fmt::format("{} {}", Subject(), problem));
  }

  std::string Path() const {
    std::vector<std::string> keys;
    for (const Open& open : open_) {
      if (open.key) keys.push_back(open.key->text);
    }
    return Printable(Join(keys, "."), 100);
  }

  std::string Subject() const { return Path().empty() ? "this line" : Path(); }

  std::string_view TextAt(const YAML::Mark& mark) const {
    return std::string_view(source_.text).substr(std::min<size_t>(mark.pos, source_.text.size()));
  }

  // The end of the text lies after the last LF, on a line that no editor shows.
  int Line(const YAML::Mark& mark) const {
    return std::max(TextAt(mark).empty() ? mark.line : mark.line + 1, 1);
  }

  const Source& source_;
  std::string_view name_;
  YamlNode root_;
  std::vector<Open> open_;
  int nodes_ = 0;
  bool started_ = false;
};

}  // namespace

YamlNode ParseYaml(std::string_view text, std::string_view name) {
  const Source source = Normalize(ToUtf8(std::string(text), name), name);
  return TreeBuilder(source, name).Build();
}

YamlNode ReadYamlFile(const std::string& path) {
  const std::optional<std::string> text = ReadFile(path, kMaxFileBytes);
  if (text) return ParseYaml(*text, path);
  const int error = errno;
  const std::string problem = error == EFBIG    ? "is over 1 MiB; is it the right file?"
                              : error == EISDIR ? "is a directory; name a YAML file"
                                                : "cannot be read: " + ErrorText(error);
  throw UsageError(fmt::format("{}: {}", Printable(path), problem));
}

}  // namespace gputally
