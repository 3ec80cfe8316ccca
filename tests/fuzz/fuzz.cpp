// libFuzzer's entry point for every parser of outside input. FUZZ_TARGET picks one.

#include <cstdlib>
#include <map>

#include "model/errors.hpp"
#include "tests/fuzz/targets.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace threadfit;
  static const std::map<std::string_view, void (*)(std::string_view)> targets{{"kernel-text", fuzz_kernel_text},
                                                                              {"mapped-file", fuzz_mapped_file},
                                                                              {"configuration", fuzz_configuration},
                                                                              {"recording", fuzz_recording},
                                                                              {"recorded-values", fuzz_recorded_values},
                                                                              {"csv", fuzz_csv},
                                                                              {"saved-plan", fuzz_saved_plan},
                                                                              {"python-memory", fuzz_python_memory},
                                                                              {"socket", fuzz_socket},
                                                                              {"job-list", fuzz_job_list},
                                                                              {"history-file", fuzz_history_file},
                                                                              {"tune-input", fuzz_tune_input}};
  const char* name = std::getenv("FUZZ_TARGET");
  try {
    targets.at(name != nullptr ? name : "")({data, size});
  } catch (const InputError&) {
    return 0;  // a clear refusal is a right answer
  }
  return 0;
}
