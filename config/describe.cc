// The parts of config/load.h that write the table of keys out: as flags, as YAML and as a manual.

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "config/keys.h"
#include "config/load.h"

namespace gputally {
namespace {

constexpr std::string_view kIntroduction = R"(# Configuration

<!-- Generated from config/keys.cc: gputally reference configuration > docs/configuration.md -->

gputally needs no configuration. Each setting can be given in three ways; a flag beats a variable,
which beats the file.

| Way | Example |
|---|---|
| Flag | `--owners.max-series 500` |
| Variable | `GPUTALLY_OWNERS_MAX_SERIES=500` |
| File | `owners: {max_series: 500}`, or `owners.max_series: 500` |

`--config.file` or `GPUTALLY_CONFIG_FILE` names the file, which must then exist. Otherwise
`/etc/gputally/gputally.yaml` is read if it is there. `config/gputally.yaml` in the source
is a commented example. Settings are read once, at start.
[Terms](terms.md) explains words such as owner, GPM and Xid.

`gputally check-config FILE` prints the settings in effect, and where each that differs from its
default came from.

## Values

| Kind | Written as |
|---|---|
| Switch | `true` or `false`; also `yes`, `no`, `on`, `off`, `1` and `0`. A flag alone means true: `--compat.dcgm`, but `--collect.gpm=false`. |
| Time | `250ms`, `1.5s` or `1h30m`. The units are `us`, `ms`, `s`, `m`, `h` and `d`; only 0 needs none. |
| Size | `512MiB`, `1.5G` or `40GB`. `K`, `M`, `G` and `T` alone are powers of 1024. |
| Fraction | `0.8`, `.8`, `0,8` or `80%`. |
| List | A YAML sequence, or text with commas: `user,pod`. A list flag may be repeated. |
| Path | A relative path starts at the working directory. Neither `~` nor `$NAME` is expanded. |

A list or a set of pools replaces that of a weaker source; they are not merged. An empty variable
is an empty value, not an absent one.

## Settings
)";

constexpr std::string_view kConclusion = R"(
## Pools

```yaml
scheduler:
  pools:
    dpu: {devices: 4}
    fast: {gpus: [0, GPU-5f0c2a7e-93b1-4d68-a2c4-7e1b09d3f856]}
```

A pool has exactly one of two keys. `devices` makes up to 4096 interchangeable devices of any kind,
numbered from 0. `gpus` lists GPUs by index or UUID, each once; an index can change when a GPU is
lost, and a UUID cannot. A pool may be empty. There may be 64 pools, each named by 1 to 64 of
`A-Z a-z 0-9 _ . -`, and none `default`.

A flag or a variable takes the same YAML: `--scheduler.pools '{dpu: {devices: 4}}'`.

## Errors

A wrong setting ends gputally with status 2 and one line, even if a stronger source overrides it:

```
gputally: gputally.yaml:7: memory.fraction is 80, but must be above 0 and at most 1; did you mean 80%?
```

The file is one YAML document of at most 1 MiB, in UTF-8 or in UTF-16 with a byte order mark, with
any line ending. Unknown and repeated keys, aliases, tags, tabs as indent, no-break spaces
and curly quotes are errors.

An unknown `GPUTALLY_` variable is only a warning. Those that Kubernetes sets for a Service, such as
`GPUTALLY_PORT` and `GPUTALLY_SERVICE_HOST`, are ignored.
)";

std::string_view SectionOf(std::string_view key) { return key.substr(0, key.find('.')); }

// The headings that YAML needs between the key `previous` and `key`, and then that key.
std::string KeyLines(std::string_view previous, std::string_view key) {
  const std::vector<std::string_view> before = Split(previous, ".");
  const std::vector<std::string_view> parts = Split(key, ".");
  std::vector<std::string> lines;
  for (size_t depth = std::ranges::mismatch(parts, before).in1 - parts.begin();
       depth < parts.size(); ++depth) {
    lines.push_back(fmt::format("{}{}:", std::string(2 * depth, ' '), parts[depth]));
  }
  return Join(lines, "\n");
}

bool IsEmpty(std::string_view yaml) { return yaml == "\"\"" || yaml == "[]" || yaml == "{}"; }

}  // namespace

std::vector<Flag> SettingFlags() {
  std::vector<Flag> flags = {
      {FlagName(kConfigFileKey), "PATH",
       fmt::format("The YAML file of settings. Default: {}, if it exists.", kDefaultConfigFile)}};
  Settings defaults;
  for (const Key& key : KeysOf(defaults)) {
    const std::string value = key.field.show();
    flags.push_back({FlagName(key.name), key.field.value_name,
                     IsEmpty(value) ? key.help : fmt::format("{} Default: {}", key.help, value)});
  }
  return flags;
}

std::string DescribeSettings(const LoadedSettings& loaded) {
  Settings settings = loaded.settings;
  std::string yaml;
  std::string previous;
  for (const Key& key : KeysOf(settings)) {
    yaml += fmt::format("{} {}", KeyLines(previous, key.name), key.field.show());
    const auto origin = loaded.origins.find(key.name);
    if (origin != loaded.origins.end()) yaml += "  # from " + origin->second;
    yaml += '\n';
    previous = key.name;
  }
  return yaml;
}

std::string ConfigurationReference() {
  Settings defaults;
  std::string page(kIntroduction);
  std::string section;
  for (const Key& key : KeysOf(defaults)) {
    if (SectionOf(key.name) != section) {
      section = SectionOf(key.name);
      page += fmt::format("\n### {}\n\n| Key, flag and variable | Default | Meaning |\n", section);
      page += "|---|---|---|\n";
    }
    const bool is_switch = key.field.value_name.empty();
    const std::string accepts = is_switch ? "" : fmt::format(" Must be {}.", key.field.expected);
    page += fmt::format("| `{}`<br>`{}`<br>`{}` | `{}` | {}{} |\n", key.name, FlagName(key.name),
                        VariableName(key.name), key.field.show(), key.help, accepts);
  }
  page += kConclusion;
  return page;
}

}  // namespace gputally
