#include "cli/command_set.h"

#include <fmt/format.h>

#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "base/usage_error.h"
#include "base/version.h"
#include "cli/output.h"
#include "loop/child_process.h"

namespace gputally {
namespace {

constexpr size_t kHelpColumn = 34;
constexpr char kSettingsGroup[] = "Settings";

// CLI11 reads "--flag=" as "--flag", and takes the next argument for its value. So such an argument
// gets a NUL, which no real one can hold, as its value, and loses it again wherever it ends up.
void MarkEmptyValue(std::string& argument) {
  if (argument.starts_with("--") && argument.ends_with('=')) argument += '\0';
}

std::string Unmarked(std::string text) {
  std::erase(text, '\0');
  return text;
}

void UnmarkValues(CLI::App& command) {
  for (CLI::Option* option : command.get_options()) {
    // "--exclusive=" means "--exclusive". For a setting, an empty value is a value.
    const bool is_switch = option->get_expected_max() == 0 && option->get_group() != kSettingsGroup;
    option->transform([is_switch](const std::string& marked) {
      const std::string value = Unmarked(marked);
      return is_switch && value.empty() ? "true" : value;
    });
  }
}

constexpr char kDefaultCommand[] = "serve";
constexpr char kFirstExamples[] = R"(
Examples:
  gputally status
  gputally run --memory 20GiB -- python train.py
  gputally report --month last --by account

With no command, gputally serves. `gputally help COMMAND` tells more.
)";

// Puts the many settings last, behind all that a newcomer looks for.
class HelpFormatter : public CLI::Formatter {
 public:
  HelpFormatter() { column_width(kHelpColumn); }

  std::string make_help(const CLI::App* app, std::string name,
                        CLI::AppFormatMode mode) const override {
    const auto options = [&](bool are_settings) {
      const std::vector<const CLI::Option*> listed = app->get_options([&](const CLI::Option* each) {
        return each->nonpositional() && (each->get_group() == kSettingsGroup) == are_settings;
      });
      return listed.empty() ? ""
                            : make_group(are_settings ? kSettingsGroup : "Options", false, listed);
    };
    std::string text = make_description(app) + make_usage(app, name);
    if (app->get_parent() == nullptr) text += make_subcommands(app, mode) + kFirstExamples;
    text += make_positionals(app) + options(false);
    if (!app->get_footer().empty()) text += '\n' + app->get_footer() + '\n';
    return text + options(true);
  }

  std::string make_usage(const CLI::App* app, std::string name) const override {
    if (app->get_parent() == nullptr) return "Usage: gputally [COMMAND] [OPTIONS]\n";
    return words.empty() ? Formatter::make_usage(app, name)
                         : fmt::format("Usage: {} [OPTIONS] {}\n", name, words);
  }

  std::string words;
};

}  // namespace

CommandSet::CommandSet() {
  app_.set_version_flag("--version", std::string("gputally ") + Version());
  app_.require_subcommand(0, 1);
  app_.formatter(std::make_shared<HelpFormatter>());
  for (const Flag& flag : SettingFlags()) AddSettingFlag(app_, flag);
}

Subcommand& CommandSet::AddLocal(const std::string& name, const std::string& help) {
  Subcommand& command = Add(name, help);
  for (const Flag& flag : SettingFlags()) AddSettingFlag(command.options, flag);
  return command;
}

Subcommand& CommandSet::AddClient(const std::string& name, const std::string& help,
                                  std::vector<std::string_view> more_flags) {
  Subcommand& command = Add(name, help);
  more_flags.insert(more_flags.end(), {"--config.file", "--control.socket"});
  AddSettingFlags(command, more_flags);
  return command;
}

void CommandSet::AddSettingFlags(Subcommand& command, const std::vector<std::string_view>& names) {
  for (const Flag& flag : SettingFlags()) {
    if (std::ranges::count(names, flag.name) > 0) AddSettingFlag(command.options, flag);
  }
}

void CommandSet::AddExamples(const std::vector<std::string>& examples) {
  CLI::App& command = commands_.back().options;
  std::string footer = command.get_footer();
  footer += footer.empty() ? "Examples:" : "\n\nExamples:";
  for (const std::string& example : examples) footer += "\n  gputally " + example;
  command.footer(footer);
}

void CommandSet::DescribeWords(Subcommand& command, const std::string& words,
                               const std::string& footer) {
  const auto formatter = std::make_shared<HelpFormatter>();
  formatter->words = words;
  command.options.formatter(formatter)->footer(footer);
}

// At "--", CLI11 leaves a subcommand that has no positional to fill. A real positional would split
// a word such as "[a,b]", so the command gets a hidden one that declines every word.
void CommandSet::EndOptionsAtFirstWord(Subcommand& command) {
  command.options.prefix_command()->validate_positionals();
  command.options.add_option("WORD")->group("")->check(
      [](const std::string&) -> std::string { return "declined"; });
}

void CommandSet::IgnoreDoubleDashes(Subcommand& command) {
  command.options.preparse_callback([this](size_t) { std::erase(unparsed_, "--"); });
}

int CommandSet::Run(std::vector<std::string> arguments) {
  if (!arguments.empty() && arguments.front() == "help") {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }
  std::ranges::for_each(arguments, MarkEmptyValue);
  UnmarkValues(app_);
  for (Subcommand& command : commands_) UnmarkValues(command.options);
  unparsed_.assign(arguments.rbegin(), arguments.rend());
  try {
    app_.parse(unparsed_);
    return Chosen().action();
  } catch (const CLI::Success& request) {
    return app_.exit(request);
  } catch (const CLI::ExtrasError&) {
    // CLI11's own message has them last first.
    const std::vector<std::string> extras = app_.remaining(/*recurse=*/true);
    Say(fmt::format("The following argument{} not expected: {}; see --help",
                    extras.size() == 1 ? " was" : "s were", Unmarked(Join(extras, " "))));
    return Chosen().wrong_call_status;
  } catch (const CLI::ParseError& error) {
    Say(std::string(error.what()) + "; see --help");
    return Chosen().wrong_call_status;
  } catch (const UsageError& error) {
    Say(error.what());
    return Chosen().wrong_call_status;
  } catch (const std::exception& error) {
    Say(error.what());
    return Chosen().failure_status;
  }
}

std::vector<std::string> CommandSet::Words(const Subcommand& command) {
  std::vector<std::string> words = command.options.remaining();
  std::ranges::transform(words, words.begin(), Unmarked);
  return words;
}

LoadedSettings CommandSet::Load(log::Level least_level) const {
  NamedValues environment;
  for (const std::string& variable : Environment()) {
    const size_t equals = variable.find('=');
    environment.emplace(variable.substr(0, equals), variable.substr(equals + 1));
  }
  LoadedSettings loaded = LoadSettings(flags_, environment);
  const log::Level level = loaded.settings.log.level;
  log::SetUp(loaded.origins.contains("log.level") ? level : std::max(level, least_level));
  for (const std::string& warning : loaded.warnings) log::Write(log::Level::kWarning, warning);
  return loaded;
}

Subcommand& CommandSet::Add(const std::string& name, const std::string& help) {
  commands_.push_back({.options = *app_.add_subcommand(name, help)->group(group_)});
  return commands_.back();
}

void CommandSet::AddSettingFlag(CLI::App& command, const Flag& flag) {
  const auto store = [this, flag](const std::string& value) {
    std::string& stored = flags_[flag.name];
    stored = flag.value_name == "LIST" && !stored.empty() ? Join({stored, value}, ",") : value;
  };
  CLI::Option* option = flag.value_name.empty()
                            ? command.add_flag(flag.name)
                            : command.add_option(flag.name)->type_name(flag.value_name);
  option->description(flag.help)->group(kSettingsGroup);
  option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)->each(store);
}

const Subcommand& CommandSet::Chosen() const {
  const auto named = std::ranges::find_if(
      commands_, [](const Subcommand& command) { return command.options.parsed(); });
  if (named != commands_.end()) return *named;
  return *std::ranges::find(commands_, kDefaultCommand,
                            [](const Subcommand& command) { return command.options.get_name(); });
}

}  // namespace gputally
