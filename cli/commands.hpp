#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "exporters/text/page.hpp"
#include "model/settings/settings.hpp"
#include "probes/machine/topology.hpp"
#include "tuning/launch/allocator.hpp"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace threadfit {

enum class ExitStatus { ok = 0, findings = 1, bad_input = 2, cannot_inspect = 3 };

// What a subcommand does once its options are parsed.
using Action = std::function<ExitStatus()>;

// Each declares its options on the subcommand that it is given.
Action define_daemon(CLI::App& command);
Action define_diagnose(CLI::App& command);
Action define_explain(CLI::App& command);
Action define_host(CLI::App& command);
Action define_jobs(CLI::App& command);
Action define_plan(CLI::App& command);
Action define_run(CLI::App& command);
Action define_scale(CLI::App& command);
Action define_top(CLI::App& command);
Action define_tune(CLI::App& command);

// For the commands that are added after it too. The manual page and the completion are made from this layout.
void set_help_layout(CLI::App& app);

// Limits an option to these words. The completion offers the choices that it finds between the bars.
void allow_only(const std::vector<std::string>& choices, CLI::Option* option);

// Options that several subcommands share.
void add_format_option(CLI::App& command, std::string& format, const std::vector<std::string>& formats);
CLI::Option* add_seconds_option(CLI::App& command, const std::string& name, double& seconds, const std::string& help);
void add_watch_options(CLI::App& command, Settings& settings);
void add_socket_option(CLI::App& command, SocketSettings& socket, const std::string& help);
void add_machine_options(CLI::App& command, MachineSource& source);
void add_worker_options(CLI::App& command, Request& request);

// Says on stderr if a socket was named at which no daemon can be asked.
void warn_of_unusable_socket(const Settings& settings);

// Keeps a socket or file from taking the number of a closed stdout or stderr, and receiving what is printed.
void reserve_standard_descriptors();

// Colour and wrapping only where stdout is a terminal.
TerminalStyle stdout_style();

// Throws InputError if stdout will not take it, as on a full disk.
void print(std::string_view text);

// One line on stderr, under the program's name. It never throws, since nowhere is left to say so.
void print_error(std::string_view message);

}  // namespace threadfit
