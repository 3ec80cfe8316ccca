#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "model/tables/names.hpp"

namespace threadfit {

struct Inspection;

enum class Kind {
  framework,  // what the user thinks of as running the job
  library,    // maths underneath a framework
  openmp,     // an OpenMP implementation
  messaging,  // MPI and its like
  gpu,        // a GPU's driver
  support,    // loaded by all sorts of programs, so no sign of an ML job
};

// Whose threads run a runtime's parallel work.
enum class Threads {
  none,
  openmp,
  own,
  by_build,  // OpenMP's if the library imports OpenMP, else its own
};

enum class DefaultCount {
  mask_cpus,
  mask_cores,
  host_cores,  // blind to the affinity mask
  one,
  half_of_mask,
};

// A variable that caps or overrides a runtime's choice of instructions.
struct IsaCap {
  std::string_view variable;
  Names below_avx2;  // lower-case patterns of the values that leave no AVX2
  std::string_view only_on_vendor;
  std::string_view flag;  // where the variable holds many settings, paths among them, the start of the one that caps
};

// Which of a runtime's code would spread over more threads.
enum class ParallelCode {
  kernels,       // its arithmetic, not the dispatch around it
  openmp_files,  // all of it, in the files that import OpenMP
  all,
  tasks,  // what its scheduler runs, as far as the work divides: see `task_symbols`
};

// Everything that threadfit knows about one runtime. Patterns use `*`. In advice, `{}` stands for the thread count.
struct Runtime {
  std::string_view id;
  std::string_view name;
  Kind kind = Kind::library;
  bool is_interpreter = false;  // it runs the user's script, one thread at a time under a global lock
  bool is_compiler = false;
  bool caches_memory = false;    // it replaces malloc, and keeps freed memory for reuse
  bool starts_workers = false;   // its child processes belong to its job, and it sets their thread counts
  bool serves_requests = false;  // its child processes are parts of a server, and load no data set

  // How to recognise it.
  Names libraries;               // base names, or the ends of paths as in "vllm/_C.*"; a `*` never spans a slash
  std::string_view package;      // its folder in Python's site-packages, all of whose files are its own
  Names modules;                 // that Python imports, whose calls run on its threads
  Names compiling_frames;        // "path:function" of the Python code under which it traces or compiles
  Names programs;                // executables that have it linked in
  Names lookalikes;              // other programs that take the same command line
  Names symbols;                 // its functions inside other files
  Names wait_symbols;            // functions in which its threads spin
  std::string_view loader_name;  // what its data loader's processes call themselves
  Variable marker;               // that it gives its workers, if it has no library of its own
  bool generates_code = false;
  Names embeds;  // runtimes that are linked into it, and whose threads it controls

  // Its threads.
  Threads threads = Threads::none;
  ParallelCode parallel_code = ParallelCode::kernels;
  // Callers under which a program's own thread runs such tasks. If there are none, it always does.
  Names task_symbols;
  Names sequential_symbols;       // callers under which its generated code runs small steps, one after another
  bool waits_at_barriers = true;  // false where threads take independent tasks
  DefaultCount default_count = DefaultCount::mask_cpus;
  bool clamps_to_mask = false;     // a variable cannot raise the count above the CPUs in the mask
  Names count_variables;           // the strongest first
  Names plan_variables;            // those that a plan sets
  Names generic_variables;         // of those, the ones by which other programs mean something else
  bool runs_in_loaders = false;    // where a DataLoader holds only PyTorch's own pools to one thread
  Names count_options;             // command-line flags
  std::string_view count_call;     // beats every variable
  std::string_view count_symbol;   // an exported int that holds the count in force
  std::string_view off_switch;     // a variable that turns its pool off
  std::string_view worker_advice;  // how to choose the counts that it gives its workers
  Variable less_spin;
  std::string_view less_spin_call;
  Names binding_variables;

  // Its instruction set.
  bool dense_maths = false;  // its products are what wide vectors are for
  std::vector<IsaCap> isa_caps;
  Names isa_helpers;               // libraries that its code falls back on when capped
  std::string_view narrow_advice;  // for narrow code that no variable explains
  Names scalar_fallbacks;          // functions that have wide code too, but only for some inputs
  std::string_view scalar_advice;
  std::string_view amd_caveat;         // why its code may be narrow on AMD's processors
  std::string_view other_blas_advice;  // replaces that of a BLAS which this framework was built against

  // What to change in the code.
  std::string_view serial_advice;     // when its pool has nothing to share
  std::string_view restart_advice;    // when it starts workers again and again
  std::string_view recompile_advice;  // when it keeps compiling
  std::string_view batch_advice;      // when Python's overhead dwarfs its work
  std::string_view dtype_advice;      // to compute in the type `{}`

  bool drives_gpu() const { return kind == Kind::gpu; }

  // OpenMP and oneTBB run others' work, and those others' controls come first.
  bool is_threading_layer() const {
    return kind == Kind::openmp || (kind == Kind::support && threads != Threads::none);
  }
};

// Ordered from frameworks down to what they are built on.
std::span<const Runtime> runtimes();

// The C and C++ libraries and the dynamic linker, which work for whoever calls them.
bool is_system_library(std::string_view base_name);

// Whether it could be the thread count of a library that the table does not have, such as FOO_NUM_THREADS=4.
bool looks_like_a_count(std::string_view name, std::string_view value);

// Null if there is none.
const Runtime* find_runtime(std::string_view id);
const Runtime* runtime_of_file(std::string_view path);
const Runtime* runtime_of_program(std::string_view name);
const Runtime* runtime_of_symbol(std::string_view symbol);

// A question about a row, such as `&Runtime::is_interpreter`.
using Trait = std::function<bool(const Runtime&)>;

// Whether the inspected process has loaded a runtime with that trait.
bool has_runtime(const Inspection& inspection, const Trait& trait);

}  // namespace threadfit
