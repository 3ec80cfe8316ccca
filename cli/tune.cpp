#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>

#include "cli/commands.hpp"
#include "cli/io/output_file.hpp"
#include "cli/io/progress.hpp"
#include "cli/verbatim.hpp"
#include "exporters/html/tuning.hpp"
#include "exporters/json/tuning_json.hpp"
#include "exporters/text/tuning.hpp"
#include "model/errors.hpp"
#include "tuning/launch/workers.hpp"

namespace threadfit {
namespace {

struct TuneOptions {
  TuneRequest request;
  std::string format;
  std::string save;
};

// An option whose text `store` parses. CLI11 puts the option's name before a refusal.
CLI::Option* add_parsed_option(CLI::App& command, const std::string& name,
                               const std::function<void(const std::string&)>& store, const std::string& help) {
  const auto checked = [store, name](const std::string& text) {
    try {
      store(text);
    } catch (const InputError& error) {
      throw CLI::ValidationError(name, error.what());
    }
  };
  return command.add_option_function<std::string>(name, checked, help);
}

void check_can_be_saved(const Choices& choices) {
  for (const auto* dimensions : {&choices.params, &choices.variables}) {
    for (const auto& [name, values] : *dimensions) {
      if (!std::ranges::all_of(values, can_be_saved))
        throw InputError(fmt::format("--save: a value of {} is not UTF-8, which a plan cannot hold", name));
    }
  }
}

Tuning measure(const TuneRequest& request) {
  ProgressDisplay display;
  return tune(request, [&](const Progress& progress) { display.show(progress); });
}

std::string render(const Tuning& tuning, const TuneOptions& options) {
  if (options.format != "text") return options.format == "json" ? render_json(tuning) : render_html(tuning);
  const Setting& best = tuning.settings[tuning.decision.best];
  return render_text(tuning, command_of(best, options.request.choices.command), stdout_style());
}

// The measurements took long, so what cannot be written goes to stderr, and one failure does not stop the other write.
void deliver(const Tuning& tuning, const TuneOptions& options, const std::optional<OutputFile>& save) {
  Words failures;
  const auto plan = render_saved_plan(tuning);
  try {
    if (save) save->write([&](std::ostream& out) { out << plan; });
  } catch (const InputError& error) {
    failures.push_back(fmt::format("{}; the plan is above", error.what()));
    std::fputs(plan.c_str(), stderr);
  }
  const auto report = render(tuning, options);
  try {
    print(report);
  } catch (const InputError& error) {
    failures.push_back(fmt::format("{}; it is above", error.what()));
    std::fputs(report.c_str(), stderr);
  }
  if (!failures.empty()) throw InputError(fmt::format("{}", fmt::join(failures, "; ")));
}

ExitStatus run_tune(const TuneOptions& options) {
  if (options.request.choices.command.empty()) throw InputError("give a command after --");
  const auto save = options.save.empty() ? std::nullopt : std::optional(OutputFile(options.save));
  if (save) check_can_be_saved(options.request.choices);
  deliver(measure(options.request), options, save);
  return ExitStatus::ok;
}

}  // namespace

Action define_tune(CLI::App& command) {
  const auto options = std::make_shared<TuneOptions>();
  TuneRequest& request = options->request;
  Choices& choices = request.choices;
  verbatim(command.add_option("COMMAND", choices.command, "After --. It is run many times, so it should take seconds"));
  command.positionals_at_end();  // a bare --workers swallows the --
  auto* metric = command
                     .add_option("--metric", request.metric,
                                 "Score by this group in the output, not by wall time: 'img/s: ([0-9.]+)'")
                     ->type_name("REGEX");
  command.add_flag("--lower-is-better", request.lower_is_better, "The metric is a time or a latency")->needs(metric);
  const auto add_dimension = [&](const char* name, std::vector<Dimension>& dimensions, const char* help) {
    const auto store = [&dimensions](const std::string& text) { dimensions.push_back(parse_dimension(text)); };
    add_parsed_option(command, name, store, help)->type_name("NAME=A,B")->trigger_on_parse();
  };
  add_dimension("--param", choices.params, "Fill {NAME} in the command with each value; the first is the baseline");
  add_dimension("--env", choices.variables, "Try each value of a variable; an empty one unsets it");
  const auto add_counts = [&](const char* name, std::vector<int>& counts, const char* help) {
    const auto store = [&counts](const std::string& list) { counts = parse_counts(list); };
    return add_parsed_option(command, name, store, help)->type_name("LIST");
  };
  add_counts("--threads", choices.threads,
             "Try these thread counts (default: from the topology); also fills {threads}");
  add_counts("--workers", choices.workers, "Share the threads among this many processes (alone: 1, 2, 4...)")
      ->expected(0, 1);
  add_seconds_option(command, "--budget", request.budget_seconds, "End within this time");
  add_seconds_option(command, "--timeout", request.timeout_seconds, "")
      ->description("Stop one run after this time (default: from the baseline's)");
  command.add_option("--save", options->save, "Write the best setting to a file, for `run --plan`")->type_name("FILE");
  add_format_option(command, options->format, {"text", "json", "html"});
  return [options] { return run_tune(*options); };
}

}  // namespace threadfit
