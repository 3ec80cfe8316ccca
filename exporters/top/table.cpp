#include "exporters/top/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "exporters/top/fit.hpp"
#include "model/health.hpp"
#include "model/text.hpp"

namespace threadfit::top {
namespace {

constexpr std::array order_names{"wasted", "idle", "useful", "user", "name"};

// Null unless it is above a note.
const Finding* leading_fault(const WorkloadReport& workload) {
  const auto found =
      std::ranges::find_if(workload.findings, [](const auto& each) { return each.severity > Severity::note; });
  return found != workload.findings.end() ? &*found : nullptr;
}

// The marks tell a fault's severity where there is no colour.
Span verdict_cell(const Row& row) {
  if (const Finding* fault = leading_fault(*row.workload))
    return {ink_of(fault->severity), (fault->severity == Severity::critical ? "!! " : "!  ") + fault->rule};
  const Health health = health_of(*row.workload);
  if (health == Health::healthy) return {Ink::green, "   healthy"};
  if (health == Health::idle) return {Ink::dim, "   idle"};
  return {Ink::plain, health == Health::no_fault_found ? "   no fault found" : "?  not checked"};
}

Span cause_cell(const Row& row) {
  const auto& findings = row.workload->findings;
  return {Ink::plain, findings.empty() ? "" : findings.front().message};
}

Span gain_cell(const Row& row) {
  const Finding* fault = leading_fault(*row.workload);
  return {Ink::plain, fault != nullptr && fault->speedup ? gain_text(*fault->speedup) : ""};
}

Span useful_cell(const Row& row) {
  return {Ink::plain, row.cpus.unknown > 0 ? cpu_figure(row.cpus.unknown) + '?' : cpu_figure(row.cpus.useful)};
}

Span wasted_cell(const Row& row) {
  const Finding* fault = leading_fault(*row.workload);
  return {fault != nullptr ? ink_of(fault->severity) : Ink::dim,
          row.cpus.unknown > 0 ? "?" : cpu_figure(row.cpus.wasted)};
}

// "93%", or "8x93%" for the mean of eight.
Span gpu_cell(const Row& row) {
  const auto& gpus = row.workload->gpus;
  if (gpus.empty()) return {};
  double busy = 0;
  for (const GpuUsage& gpu : gpus) busy += gpu.busy_share / static_cast<double>(gpus.size());
  return {Ink::plain, (gpus.size() > 1 ? fmt::format("{}x", gpus.size()) : "") + fmt::format("{:.0f}%", 100 * busy)};
}

Span plain(std::string text) {
  return {Ink::plain, std::move(text)};
}

enum class Kind {
  number,    // to the right
  name,      // loses its middle where it is too long
  sentence,  // loses its end
};

struct Column {
  std::string_view heading;
  Kind kind;
  int rank;  // 0 is the last to go
  int least_width;
  int most_width;
  Span (*cell)(const Row&);
};

// The least widths up to rank 7 add up to 80 columns.
constexpr std::array<Column, 12> all_columns{{
    {"PID", Kind::number, 7, 7, 7, [](const Row& row) { return plain(std::to_string(row.workload->id.id)); }},
    {"USER", Kind::name, 4, 8, 16, [](const Row& row) { return plain(row.user); }},
    {"WORKLOAD", Kind::name, 0, 13, 32, [](const Row& row) { return plain(row.workload->name); }},
    {"JOB", Kind::name, 10, 16, 24, [](const Row& row) { return plain(row.workload->launch.owner); }},
    {"CPUS", Kind::number, 9, 4, 4,
     [](const Row& row) {
       return plain(fmt::format("{:.4g}", std::round(10 * row.workload->usage.budget_cpus) / 10));
     }},
    {"USEFUL", Kind::number, 3, 6, 6, useful_cell},
    {"WASTED", Kind::number, 1, 6, 6, wasted_cell},
    {"IDLE", Kind::number, 5, 4, 4, [](const Row& row) { return plain(cpu_figure(row.cpus.idle)); }},
    {"GPU", Kind::number, 6, 6, 7, gpu_cell},
    {"   VERDICT", Kind::sentence, 2, 21, 22, verdict_cell},
    {"GAIN", Kind::number, 8, 8, 9, gain_cell},
    {"CAUSE", Kind::sentence, 11, 24, 1000, cause_cell},
}};

struct Placed {
  const Column* column = nullptr;
  int width = 0;
  int wanted_width = 0;
};

// Each column takes one blank before it. A column that would be empty in every row is left out.
std::vector<Placed> place_columns(const std::vector<Row>& rows, int width) {
  std::vector<Placed> placed;
  for (const Column& column : all_columns) {
    int longest = 0;
    for (const Row& row : rows) longest = std::max(longest, columns_of(column.cell(row).text));
    if (longest > 0) placed.push_back({&column, column.least_width, std::min(longest, column.most_width)});
  }
  const auto spare = [&] {
    int left = width;
    for (const Placed& each : placed) left -= 1 + each.width;
    return left;
  };
  // The name, the waste and the verdict stay, even if the verdict is cut off.
  while (spare() < 0 && placed.size() > 3)
    placed.erase(std::ranges::max_element(placed, {}, [](const Placed& each) { return each.column->rank; }));
  for (Placed& each : placed) each.width += std::max(0, std::min(each.wanted_width - each.width, spare()));
  return placed;
}

Line draw_line(const std::vector<Placed>& placed, int width, const auto& cell_of) {
  Line line;
  for (const auto& [column, columns, wanted] : placed) {
    Span cell = cell_of(*column);
    if (column->kind == Kind::sentence) cell = clipped({cell}, columns).front();
    cell.text = ' ' + (column->kind == Kind::number ? fit_right(cell.text, columns) : fit_left(cell.text, columns));
    line.push_back(std::move(cell));
  }
  line.push_back(plain(std::string(width, ' ')));
  return clipped(line, width);
}

std::string user_of(const WorkloadReport& workload, const Frame& frame) {
  const auto& uid = workload.identity.uid;
  if (!uid) return "?";
  const auto name = frame.user_names.find(*uid);
  return name != frame.user_names.end() ? name->second : std::to_string(static_cast<unsigned>(*uid));
}

bool passes(const Row& row, std::string_view filter) {
  const WorkloadReport& workload = *row.workload;
  const auto text = fmt::format("{}\n{}\n{}\n{}\n{}", workload.id.id, row.user, workload.name, workload.launch.owner,
                                verdict_cell(row).text);
  return lower_case(text).contains(lower_case(filter));
}

// The least comes first. Figures count as they are shown, so that noise does not reorder rows that look the same.
auto sort_key(const Row& row, Order order) {
  const auto most_first = [](double cpus) { return -std::lround(10 * cpus); };
  const long running = most_first(row.cpus.useful + row.cpus.unknown);
  const long figure = order == Order::idle ? most_first(row.cpus.idle) : order == Order::useful ? running : 0;
  const std::string_view text = order == Order::user   ? row.user
                                : order == Order::name ? row.workload->name
                                                       : std::string_view();
  return std::tuple(figure, text, most_first(row.cpus.wasted), leading_fault(*row.workload) == nullptr, running,
                    row.workload->id);
}

}  // namespace

std::string_view name_of(Order order) {
  return order_names.at(static_cast<std::size_t>(order));
}

Order next_after(Order order) {
  return static_cast<Order>((static_cast<std::size_t>(order) + 1) % order_names.size());
}

std::vector<Row> rows_of(const Frame& frame, Order order, std::string_view filter) {
  std::vector<Row> rows;
  for (const auto& workload : frame.report.workloads) {
    Row row{&workload, user_of(workload, frame), cpu_use_of(workload, frame.report)};
    if (passes(row, filter)) rows.push_back(std::move(row));
  }
  std::ranges::sort(rows, {}, [order](const Row& row) { return sort_key(row, order); });
  return rows;
}

std::vector<Line> draw_table(const std::vector<Row>& rows, int width) {
  const auto placed = place_columns(rows, width);
  std::vector<Line> lines{
      draw_line(placed, width, [](const Column& column) { return plain(std::string(column.heading)); })};
  for (const Row& row : rows)
    lines.push_back(draw_line(placed, width, [&](const Column& column) { return column.cell(row); }));
  return lines;
}

Ink ink_of(Severity severity) {
  return severity == Severity::critical ? Ink::red : severity == Severity::warning ? Ink::yellow : Ink::cyan;
}

std::string gain_text(const Speedup& speedup) {
  return fmt::format("{:g}-{:g}x", speedup.low, speedup.high);
}

}  // namespace threadfit::top
