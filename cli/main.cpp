#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdlib>
#include <sstream>

#include "cli/commands.hpp"
#include "model/errors.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

std::string command_names(const CLI::App& app) {
  std::vector<std::string> names;
  for (const auto* command : app.get_subcommands({})) names.push_back(command->get_name());
  return listed(names);
}

// CLI11 lists stray words backwards, and after a misspelt option it blames the words that follow.
std::string describe_stray_word(const CLI::App& command, const std::string& word) {
  if (!word.starts_with('-')) return fmt::format("{} does not expect '{}'", command.get_name(), word);
  std::vector<std::string> options;
  bool starts_programs = false;
  for (const auto* option : command.get_options()) {
    if (option->nonpositional() && option != command.get_help_ptr()) options.push_back(option->get_name());
    starts_programs |= option->get_positional() && option->get_expected_max() > 1;
  }
  return fmt::format("{} has no option '{}', only {}{}", command.get_name(), word, listed(options),
                     starts_programs ? "; a command and its own options go after --" : "");
}

std::string describe_mistake(const CLI::App& app, const CLI::ParseError& error, const std::string& first_word) {
  const auto named = app.get_subcommands();
  if (named.empty() || named.front()->get_name() != first_word) {
    return fmt::format("'{}' is not a command; the commands are {} (see `threadfit --help`)", first_word,
                       command_names(app));
  }
  const CLI::App& command = *named.front();
  auto stray = command.remaining();
  std::ranges::copy(app.remaining(), std::back_inserter(stray));
  std::erase(stray, "--");
  return fmt::format("{} (see `threadfit {} --help`)",
                     stray.empty() ? error.what() : describe_stray_word(command, stray.front()), first_word);
}

ExitStatus run(int argc, char** argv) {
  CLI::App app("Says why a training or inference job is slow on this machine, and how to fix it.", "threadfit");
  set_help_layout(app);
  app.set_version_flag("--version", "threadfit " THREADFIT_VERSION, "Print the version");
  app.require_subcommand(0, 1);

  Action chosen;
  const auto add = [&](const char* name, const char* help, Action (*define)(CLI::App&)) {
    auto* command = app.add_subcommand(name, help);
    command->callback([&chosen, action = define(*command)] { chosen = action; });
  };
  add("diagnose", "Watch running jobs for a moment, and report", define_diagnose);
  add("daemon", "Keep watching, and serve the findings to Prometheus", define_daemon);
  add("top", "Show live which jobs waste CPUs, and why", define_top);
  add("jobs", "List and total the jobs that the daemon has seen", define_jobs);
  add("host", "Describe this machine, and which probes work on it", define_host);
  add("plan", "Give each worker CPUs and thread settings of its own", define_plan);
  add("run", "Start a command under the plan that `plan` prints", define_run);
  add("tune", "Run a command under many settings; name the fastest", define_tune);
  add("scale", "Say from measurements what more cores would gain", define_scale);
  add("explain", "Say what a rule detects, and how to fix it", define_explain);
  // Set last, or every command would inherit it.
  app.footer(
      "Start with `threadfit diagnose` while a job runs. Each command has a --help.\n"
      "Exit status: 0 no problem, 1 findings, 2 bad usage or input, 3 cannot inspect.");

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    std::ostringstream answer;
    app.exit(request, answer);
    print(answer.str());
    return ExitStatus::ok;
  } catch (const CLI::ParseError& error) {
    throw InputError(describe_mistake(app, error, argv[1]));
  }
  if (!chosen)
    throw InputError(fmt::format("name a command; the commands are {} (see `threadfit --help`)", command_names(app)));
  return chosen();
}

ExitStatus run_and_report_errors(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const InputError& error) {
    print_error(error.what());
    return ExitStatus::bad_input;
  } catch (const std::exception& error) {
    print_error(error.what());
    return ExitStatus::cannot_inspect;
  }
}

}  // namespace
}  // namespace threadfit

int main(int argc, char** argv) {
  threadfit::reserve_standard_descriptors();
  const auto status = threadfit::run_and_report_errors(argc, argv);
  // A probe may still be stuck on a hung mount, so static objects must not be destroyed under it.
  std::fflush(nullptr);
  // A shell ends its loop only if we die of the Ctrl-C that ended our command.
  if (static_cast<int>(status) == 128 + SIGINT) {
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    sigprocmask(SIG_UNBLOCK, &interrupt, nullptr);
  }
  std::quick_exit(static_cast<int>(status));
}
