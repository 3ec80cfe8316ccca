#include <CLI/CLI.hpp>

#include "cli/commands.hpp"
#include "cli/io/input.hpp"
#include "exporters/html/scaling.hpp"
#include "exporters/text/scaling.hpp"
#include "tuning/scale/measurements.hpp"
#include "tuning/scale/prediction.hpp"
#include "tuning/scale/scaling.hpp"

namespace threadfit {
namespace {

struct ScaleOptions {
  std::string format;
  std::string file;
  TableOptions table;
  std::optional<int> predict;
  std::optional<int> from;
  std::optional<int> cores;
};

ExitStatus run_scale(const ScaleOptions& options) {
  Scaling scaling = parse_input(options.file, [&](std::string_view text) {
    return analyse_scaling(parse_measurements(text, options.table), options.cores);
  });
  if (options.predict) scaling.prediction = predict(scaling, *options.predict, options.from);
  print(options.format == "json"   ? render_json(scaling)
        : options.format == "html" ? render_html(scaling)
                                   : render_text(scaling, stdout_style()));
  return ExitStatus::ok;
}

void add_table_options(CLI::App& command, TableOptions& table) {
  command.add_option("--count", table.count, "The column that holds the threads, cores or workers")
      ->type_name("COLUMN");
  command.add_option("--result", table.result, "The column that holds the throughput or the time")->type_name("COLUMN");
  auto* lower = command.add_flag_callback(
      "--lower-is-better", [&table] { table.better = Better::lower; }, "The result is a time or a latency");
  command.add_flag_callback(
             "--higher-is-better", [&table] { table.better = Better::higher; }, "The result is a rate")
      ->excludes(lower);
  const auto add_repeatable = [&](const char* name, std::vector<std::string>& values, const char* help) {
    return command
        .add_option_function<std::string>(
            name, [&values](const std::string& value) { values.push_back(value); }, help)
        ->trigger_on_parse();
  };
  add_repeatable("--where", table.where, "Read only the rows with this value; * matches anything")
      ->type_name("COLUMN=VALUE");
  add_repeatable("--pool", table.pool, "Average rows that differ in this column, as repeats")->type_name("COLUMN");
}

}  // namespace

Action define_scale(CLI::App& command) {
  const auto options = std::make_shared<ScaleOptions>();
  command.add_option("FILE", options->file, "A table of threads (or cores) and throughput (or seconds); - for stdin")
      ->required();
  add_table_options(command, options->table);
  const auto add_count = [&](const char* name, std::optional<int>& count, const char* help) {
    return command.add_option(name, count, help)->type_name("N")->check(CLI::Range(1, 1'000'000).description(""));
  };
  auto* predict = add_count("--predict", options->predict, "Say how fast this many would be");
  add_count("--from", options->from, "Compare the prediction with this many")->needs(predict);
  add_count("--cores", options->cores, "The machine's physical cores, past which no gain is promised");
  add_format_option(command, options->format, {"text", "json", "html"});
  return [options] { return run_scale(*options); };
}

}  // namespace threadfit
