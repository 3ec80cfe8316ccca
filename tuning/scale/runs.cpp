#include "tuning/scale/runs.hpp"

#include <algorithm>
#include <set>

#include "model/text.hpp"
#include "tuning/scale/table/headings.hpp"

namespace threadfit {
namespace {

// Slurm's states other than COMPLETED, with their short forms, and what scripts write.
constexpr std::string_view unfinished_states =
    "*fail*,cancel*,timeout,timed out,out of me*,oom,preempted,deadline,running,pending,requeue*,resizing,revoked,"
    "suspended,error*,killed*,crash*,abort*,f,ca,to,nf,pr,r,pd";

// Job 41 has the steps 41.batch, 41.extern, and 41.0 onwards for each srun.
void leave_out_steps(Table& table) {
  const auto id = table.column_called("job id,jobid,job idraw,job id raw");
  const auto name = table.column_called("job name,jobname");
  const auto is_step = [&](const Row& row) { return id && row.at(*id).text.contains('.'); };
  const auto is_wrapper = [&](const Row& row) {
    if (id) return is_step(row) && mentions(row.at(*id).text, "bat*,ext*,int*");  // sacct may cut them short
    return name && is_called(row.at(*name).text, "batch,extern");
  };
  const auto is_job = [&](const Row& row) { return !is_step(row); };
  const auto is_srun = [&](const Row& row) { return is_step(row) && !is_wrapper(row); };
  const auto jobs = std::ranges::count_if(table.rows, is_job);
  // One job cannot be compared with itself, so its steps are the runs.
  if (jobs <= 1 && std::ranges::any_of(table.rows, is_srun)) {
    table.leave_out(std::not_fn(is_srun), "of the job around the steps");
  } else if (jobs > 0) {
    table.leave_out([&](const Row& row) { return is_step(row) || is_wrapper(row); }, "of job steps");
  }
}

// GNU time writes such a line above the row of a command that failed.
void leave_out_announced_failures(Table& table) {
  std::set<int> failed;
  std::erase_if(table.rows, [&](const Row& row) {
    const auto& text = row.cells.front();
    const bool announces =
        text.starts_with("Command exited with non-zero") || text.starts_with("Command terminated by");
    if (announces) failed.insert(row.line + 1);
    return announces;
  });
  table.leave_out([&](const Row& row) { return failed.contains(row.line); }, "whose command failed");
}

// sacct writes "0:0", for the status and the signal.
bool is_failure_code(std::string_view cell) {
  return is_numeric(cell) && cell.find_first_of("123456789") != std::string_view::npos;
}

}  // namespace

void keep_finished_runs(Table& table) {
  leave_out_announced_failures(table);
  leave_out_steps(table);
  for (std::size_t column = 0; column < table.width(); ++column) {
    const auto& header = table.name(column);
    const auto leave_out = [&](auto has_failed) {
      table.leave_out([&](const Row& row) { return has_failed(row.at(column).text); },
                      "whose '" + printable(header) + "' shows no finished run");
    };
    if (is_called(header, "state,status,job state,outcome"))
      leave_out([](const std::string& cell) { return is_called(cell, unfinished_states); });
    if (is_called(header, "exit,exit code,exitcode,exit status,return code,returncode,rc")) leave_out(is_failure_code);
    if (is_called(header, "ok,success"))
      leave_out([](const std::string& cell) { return is_called(cell, "false,no,0"); });
  }
  if (table.column_called("job id") && !table.column_called("state"))
    table.warnings.emplace_back("without a 'State' column, jobs that were cut short count as finished");
}

}  // namespace threadfit
