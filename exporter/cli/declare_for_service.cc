#include "cli/commands.h"
#include "cli/options.h"
#include "cli/output.h"
#include "config/keys.h"
#include "daemon/router.h"
#include "daemon/serve.h"
#include "metrics/catalog.h"

namespace gputally {
namespace {

void AddServe(CommandSet& set) {
  set.AddLocal("serve", "Serve /metrics and the control socket").action =
      Succeeding([&set] { Serve(set.Load(log::Level::kDebug).settings); });
}

void AddMetrics(CommandSet& set) {
  set.AddLocal("metrics", "Print one scrape; needs no daemon").action =
      Succeeding([&set] { PrintMetrics(set.Load().settings); });
}

void AddDevices(CommandSet& set) {
  Subcommand& command = set.AddLocal(
      "devices", "List host memory, and each GPU with its CUDA properties; needs no daemon");
  const auto json = AddSwitch(command, "--json", "Print JSON");
  command.action = Succeeding([&set, json] { PrintDevices(set.Load().settings, *json); });
}

void AddCheckConfig(CommandSet& set) {
  Subcommand& command =
      set.AddLocal("check-config", "Print the settings in effect, or what is wrong with them");
  command.options.add_option_function<std::string>(
      "FILE", [&set](const std::string& file) { set.SetFlag("--config.file", file); },
      "The configuration file");
  const auto json = AddSwitch(command, "--json", "Print JSON");
  command.action = Succeeding([&set, json] {
    LoadedSettings loaded = set.Load();
    CheckHttpOptions(HttpOptionsFor(loaded.settings));
    if (!*json) return Print(DescribeSettings(loaded));
    JsonKeys::Json all;
    for (const Key& key : KeysOf(loaded.settings)) {
      loaded.origins.try_emplace(key.name, "default");
      all[key.name] = {{"value", key.field.show()}, {"origin", loaded.origins.at(key.name)}};
    }
    Print(JsonText(all, 2) + '\n');
  });
}

void AddReference(CommandSet& set) {
  Subcommand& command =
      set.AddClient("reference", "Print the reference of all metrics or all settings, as Markdown");
  const auto topic = std::make_shared<std::string>();
  command.options.add_option("TOPIC", *topic)
      ->required()
      ->check(CLI::IsMember({"metrics", "configuration"}));
  command.action = Succeeding(
      [topic] { Print(*topic == "metrics" ? Catalog::Reference() : ConfigurationReference()); });
}

}  // namespace

void AddCommandsForService(CommandSet& set) {
  set.StartGroup("Running gputally");
  AddServe(set);
  set.AddExamples({"serve --web.trusted 10.0.0.0/8"});
  AddMetrics(set);
  set.AddExamples({"metrics --compat.dcgm"});
  AddDevices(set);
  set.AddExamples({"devices --json"});
  AddCheckConfig(set);
  set.AddExamples({"check-config /etc/gputally/gputally.yaml"});
  AddReference(set);
  set.AddExamples({"reference metrics"});
}

}  // namespace gputally
