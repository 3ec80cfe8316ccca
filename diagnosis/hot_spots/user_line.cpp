#include "diagnosis/hot_spots/user_line.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "model/tables/runtimes.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

using Frames = std::span<const PythonFrame>;  // the innermost first
constexpr auto npos = std::string_view::npos;

// A library's file as it is imported: "torch/nn/functional.py". Empty for any other file. A package that is installed
// as editable runs from its own folder, and so is the user's.
std::string library_path(std::string_view file) {
  if (constexpr std::string_view frozen = "<frozen "; file.starts_with(frozen) && file.ends_with('>')) {
    std::string path(file.substr(frozen.size(), file.size() - frozen.size() - 1));
    std::ranges::replace(path, '.', '/');
    return path + ".py";
  }
  for (const std::string_view folder : {"/site-packages/", "/dist-packages/", ".egg/"}) {
    if (const auto at = file.rfind(folder); at != npos) return std::string(file.substr(at + folder.size()));
  }
  // As in /usr/lib/python3.12/json/encoder.py, or lib/python312.zip/json/encoder.py.
  for (const std::string_view folder : {"/lib/python3", "/lib64/python3"}) {
    const auto at = file.rfind(folder);
    if (const auto end = at != npos ? file.find('/', at + folder.size()) : npos; end != npos)
      return std::string(file.substr(end + 1));
  }
  return {};
}

std::string library_path(const PythonFrame& frame) {
  return library_path(frame.function->file);
}

std::string package_of(const PythonFrame& frame) {
  const std::string path = library_path(frame);
  return path.substr(0, path.find_first_of("/."));
}

std::string_view own_name(const PythonFrame& frame) {
  const std::string_view name = frame.function->name;
  return name.substr(name.rfind('.') + 1);
}

bool is_in(const PythonFrame& frame, std::string_view path, std::string_view function) {
  return own_name(frame) == function && library_path(frame) == path;
}

// pip writes PREFIX/bin/NAME, which only calls a package under PREFIX/lib.
bool is_console_script(Frames stack, std::size_t index) {
  const std::string_view file = stack[index].function->file;
  const auto bin = file.rfind("/bin/");
  if (bin == npos || file.ends_with(".py") || stack[index].function->name != "<module>") return false;
  const std::string libraries = std::string(file.substr(0, bin)) + "/lib";
  return std::ranges::any_of(stack.first(index), [&](const PythonFrame& frame) {
    return frame.function->file.starts_with(libraries) && frame.function->file.contains("-packages/");
  });
}

bool is_users_file(Frames stack, std::size_t index) {
  static const Names typed_in{"<stdin>*", "<stdin-*", "<ipython-input-*", "<python-input-*", "<console>", "<cell *"};
  static const Names generated{"*/torchinductor_*", "*/__autograph_generated_file*"};
  const std::string_view file = stack[index].function->file;
  if (!library_path(file).empty()) return false;
  if (file.starts_with('<')) return matches_any(file, typed_in);
  return !file.empty() && !matches_any(file, generated) && !is_console_script(stack, index);
}

// "<string>" is the file of `python -c`. But so it is of the methods that dataclasses and namedtuple generate, and of
// the line with which multiprocessing starts a worker.
bool is_users_string(Frames stack, std::size_t index) {
  static const Names starters{"multiprocessing/spawn.py", "multiprocessing/forkserver.py", "*/resource_tracker.py"};
  if (stack[index].function->file != "<string>" || own_name(stack[index]).starts_with("__")) return false;
  return index == 0 || !matches_any(library_path(stack[index - 1]), starters);
}

std::optional<std::size_t> find_users_frame(Frames stack) {
  for (const auto is_users : {is_users_file, is_users_string}) {
    for (std::size_t i = 0; i < stack.size(); ++i) {
      if (is_users(stack, i)) return i;
    }
  }
  return std::nullopt;
}

// Code that only hands work on: pools, loaders, containers and command-line parsers.
bool is_machinery(const PythonFrame& frame) {
  static const Names paths{"multiprocessing/*",
                           "multiprocess/*",
                           "concurrent/*",
                           "asyncio/*",
                           "threading.py",
                           "runpy.py",
                           "contextlib.py",
                           "functools.py",
                           "joblib/*",
                           "loky/*",
                           "tqdm/*",
                           "click/*",
                           "typer/*",
                           "sklearn/utils/parallel.py",
                           "torch/utils/data/*",
                           "torch/multiprocessing/*",
                           "torch/nn/parallel/*",
                           "torch/nn/modules/container.py",
                           "dask/local.py",
                           "dask/_task_spec.py",
                           "distributed/*",
                           "ray/_private/*"};
  const std::string path = library_path(frame);
  return path.empty() || matches_any(path, paths);
}

// Not a private function, a decorator's wrapper or an operator such as `__call__`.
bool is_public(const PythonFrame& frame) {
  return !own_name(frame).starts_with('_') && !frame.function->name.contains('<') && !is_machinery(frame);
}

// As the library's manual would spell it: pandas/core/frame.py has "pandas.DataFrame.apply".
std::string public_name(const PythonFrame& frame) {
  static const Names inner_parts{"_*", "core", "modules", "src"};
  const std::string path = library_path(frame);
  const std::string& name = frame.function->name;
  if (path.empty()) return name;
  auto parts = split(std::string_view(path).substr(0, path.rfind('.')), "/");
  if (parts.empty()) return name;
  // A package exports the classes of its files.
  if (parts.size() > 1 && name.contains('.')) parts.pop_back();
  parts.erase(std::find_if(parts.begin() + 1, parts.end(), [](auto part) { return matches_any(part, inner_parts); }),
              parts.end());
  parts.erase(std::unique(parts.begin(), parts.end()), parts.end());
  return fmt::format("{}.{}", fmt::join(parts, "."), name);
}

bool is_importing(const PythonFrame& frame) {
  return frame.function->file.starts_with("<frozen importlib");
}

// "import torch".
std::string describe_import(Frames frames) {
  const auto module = std::find_if(frames.rbegin(), frames.rend(), [](const PythonFrame& frame) {
    return frame.function->name == "<module>" && !package_of(frame).empty();
  });
  return module != frames.rend() ? "import " + package_of(*module) : "import";
}

// A forked worker inherits its parent's frames. These are the ones that it has added, or all if it is no worker.
Frames own_frames(Frames frames) {
  const auto is_start = [](const PythonFrame& frame) {
    return is_in(frame, "multiprocessing/process.py", "_bootstrap");
  };
  return {frames.begin(), std::ranges::find_if(frames, is_start)};
}

// `called` are the frames below a line.
std::string describe_callee(Frames called) {
  const Frames own = own_frames(called);
  if (own.empty()) return {};
  const bool is_direct = own.size() == called.size();
  const PythonFrame& first = own.back();
  // `frame[column]` calls an operator, and `model(x)` only passes through one.
  const bool is_operator = own_name(first).starts_with("__") && own_name(first) != "__call__";
  if (is_direct && is_operator && !is_machinery(first)) return public_name(first);
  for (auto frame = own.rbegin(); frame != own.rend(); ++frame) {
    if (is_importing(*frame)) return describe_import(own);
    if (is_public(*frame)) return public_name(*frame);
  }
  return public_name(is_direct ? first : own.front());
}

SourceLine find_library_line(Frames stack) {
  const auto started = std::find_if_not(stack.rbegin(), stack.rend(), is_machinery);
  if (started != stack.rend() && is_importing(*started)) {
    // It has a line in each of hundreds of files, and none of them says much.
    return {.file = "importlib", .function = describe_import({stack.begin(), started.base()})};
  }
  const std::string package = package_of(started != stack.rend() ? *started : stack.front());
  const auto frame = std::ranges::find(stack, package, package_of);
  const std::string path = library_path(*frame);
  return {path.empty() ? frame->function->file : path, frame->line, public_name(*frame),
          describe_callee({stack.begin(), frame})};
}

}  // namespace

SourceLine find_user_line(const PythonStack& stack) {
  if (stack.empty()) return {};
  const auto index = find_users_frame(stack);
  if (!index) return find_library_line(stack);
  const PythonFrame& frame = stack[*index];
  return {frame.function->file, frame.line, frame.function->name, describe_callee(Frames(stack).first(*index))};
}

bool is_stand_in(std::string_view file, std::string_view function) {
  const auto package = file.substr(0, file.find_first_of("/."));
  return file == "importlib" ||
         (!package.empty() && function.starts_with(std::string(package) + '.') && file.contains('/'));
}

bool compiles(const PythonStack& stack) {
  static const Names patterns = [] {
    Names all;
    for (const Runtime& runtime : runtimes()) std::ranges::copy(runtime.compiling_frames, std::back_inserter(all));
    return all;
  }();
  // Each new dataset traces its own functions, whatever their shapes, so that is a part of a call's overhead.
  const auto builds_dataset = [](const PythonFrame& frame) {
    return library_path(frame).starts_with("tensorflow/python/data/");
  };
  return std::ranges::none_of(stack, builds_dataset) && std::ranges::any_of(stack, [](const PythonFrame& frame) {
           return matches_any(fmt::format("{}:{}", library_path(frame), own_name(frame)), patterns);
         });
}

bool starts_workers(const PythonStack& stack) {
  return std::ranges::any_of(own_frames(stack), [](const PythonFrame& frame) {
    return is_in(frame, "multiprocessing/process.py", "start") || is_in(frame, "threading.py", "start") ||
           is_in(frame, "subprocess.py", "_execute_child");
  });
}

}  // namespace threadfit
