#pragma once

#include <cstdlib>
#include <string>
#include <string_view>

#include "model/job_record.hpp"
#include "model/text.hpp"

// Each drives parsers and what uses their results. InputError is a right answer, which the caller catches.
namespace threadfit {

void fuzz_kernel_text(std::string_view text);
void fuzz_mapped_file(std::string_view bytes);
void fuzz_configuration(std::string_view text);
void fuzz_recording(std::string_view text);

// Lines of changes to a valid recording, since few changes to its bytes get as far as the rules. Two bytes pick a
// value, and the rest replaces it; NAME=value sets a variable of the job instead.
void fuzz_recorded_values(std::string_view text);

// The first byte picks a version of Python. Each line after it is scribbled over the memory of a process with a stack.
void fuzz_python_memory(std::string_view text);

void fuzz_csv(std::string_view text);
void fuzz_saved_plan(std::string_view text);

// The first letter picks the parser: options of `tune`, a job's output, a launcher's variables, or GPU names.
void fuzz_tune_input(std::string_view text);

// As a request to the daemon, and as its answer.
void fuzz_socket(std::string_view line);
void fuzz_job_query(const JobQuery& query);  // one that it has read

void fuzz_job_list(std::string_view line);
void fuzz_history_file(std::string_view bytes);

inline void require(bool holds) {
  if (!holds) std::abort();
}

inline void require_printable(const std::string& output) {
  for (const auto line : split(output, "\n")) require(printable(line) == line);
}

}  // namespace threadfit
