#pragma once

// What several commands declare alike.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cli/command_set.h"
#include "cli/period.h"
#include "cli/scope.h"

namespace gputally {

inline constexpr char kGpuNames[] = "index, UUID, serial number or PCI address";

// Each declares the commands of one heading of --help.
void AddCommandsForJobs(CommandSet& set);
void AddCommandsForHealth(CommandSet& set);
void AddCommandsForRecord(CommandSet& set);
void AddCommandsForService(CommandSet& set);

// The action of a command that either succeeds or throws.
std::function<int()> Succeeding(std::function<void()> action);
std::shared_ptr<bool> AddSwitch(Subcommand& command, const std::string& name,
                                const std::string& help);
std::shared_ptr<std::string> AddText(Subcommand& command, const std::string& name,
                                     const std::string& type, const std::string& help,
                                     bool required = false);
void AddPeriod(Subcommand& command, PeriodOptions& period, const std::string& default_start);
void AddGpu(Subcommand& command, std::string& gpu);
std::string Ask(const CommandSet& set, const std::vector<std::string>& words);
RecordLocation LocateRecord(const CommandSet& set);
// Gives the command the options that choose between this node and a cluster.
std::function<Scope()> AddScope(CommandSet& set, Subcommand& command);

}  // namespace gputally
