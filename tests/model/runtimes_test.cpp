#include "model/tables/runtimes.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <set>

namespace threadfit {
namespace {

TEST(Runtimes, EachIsRecognisedByItsFiles) {
  const std::vector<std::pair<std::string_view, std::string_view>> files{
      {"/env/vllm/_C.abi3.so", "vllm"},
      {"/env/ray/_raylet.so", "ray"},
      {"/env/bin/dask-worker", "dask"},
      {"/env/libctranslate2.so.4", "ctranslate2"},
      {"/env/libopenvino_intel_cpu_plugin.so", "openvino"},
      {"/env/catboost/_catboost.so", "catboost"},
      {"/env/libfaiss_avx2.so", "faiss"},
      {"/env/_duckdb.cpython-312-x86_64-linux-gnu.so", "duckdb"},
      {"/env/numexpr/interpreter.cpython-312-x86_64-linux-gnu.so", "numexpr"},
      {"/env/R/library/data.table/libs/data_table.so", "data.table"},
      {"/env/lib/julia/sys.so", "julia"},
      {"/env/pandas/_libs/lib.cpython-312-x86_64-linux-gnu.so", "pandas"},
      {"/env/llvmlite/binding/libllvmlite.so", "compiler"},
      {"/env/torch/lib/libtorch_cpu.so", "pytorch"},
      {"/env/jaxlib/libjax_common.so", "jax"},
      {"/env/tensorflow/libtensorflow_framework.so.2", "tensorflow"},
      {"/env/onnxruntime_pybind11_state.cpython-312-x86_64-linux-gnu.so", "onnxruntime"},
      {"/usr/bin/ollama", "ollama"},
      {"/usr/lib/ucx/libuct_ib.so.0", "ucx"},
      {"/usr/lib/libfabric.so.1", "libfabric"},
      {"/env/nvidia/nccl/lib/libnccl.so.2", "nccl"},
      {"/env/libgloo.so", "gloo"},
      {"/opt/libggml-cpu-haswell.so", "llama.cpp"},
      {"/env/libxgboost.so", "xgboost"},
      {"/env/lib_lightgbm.so", "lightgbm"},
      {"/env/numba/np/ufunc/omppool.cpython-312-x86_64-linux-gnu.so", "numba-parallel"},
      {"/env/numba/_dispatcher.so", "numba"},
      {"/env/site-packages/sklearn/tree/_tree.so", "scikit-learn"},
      {"/env/cv2/cv2.abi3.so", "opencv"},
      {"/env/polars/polars.abi3.so", "polars"},
      {"/env/tokenizers/tokenizers.abi3.so", "rayon"},
      {"/env/pyarrow/libarrow.so.1700", "arrow"},
      {"/env/_multiarray_umath.cpython-312-x86_64-linux-gnu.so", "numpy"},
      {"/usr/lib/libdnnl.so.3", "onednn"},
      {"/env/libmkl_def.so.2", "mkl"},
      {"/env/numpy.libs/libscipy_openblas64_-ff651d7f.so", "openblas"},
      {"/usr/lib/blis-openmp/libblas.so.3", "blis"},
      {"/usr/lib/blas/libblas.so.3.11.0", "reference-blas"},
      {"/usr/lib/libtbb.so.12.8", "tbb"},
      {"/env/libiomp5.so", "libomp"},
      {"/env/sklearn/.libs/libgomp-a34b3233.so.1.0.0", "libgomp"},
      {"/usr/lib/libmpi.so.40.30.4", "openmpi"},
      {"/usr/lib/libmpich.so.12", "mpich"},
      {"/usr/lib/libcuda.so.580.178.04", "cuda"},
      {"/usr/lib/libjemalloc.so.2", "allocator"},
      {"/usr/bin/python3.11", "python"}};
  std::set<std::string_view> covered;
  for (const auto& [path, id] : files) {
    ASSERT_NE(runtime_of_file(path), nullptr) << path;
    EXPECT_EQ(runtime_of_file(path)->id, id);
    covered.insert(id);
  }
  covered.insert(runtime_of_symbol("_ZN10rayon_core8registry12WorkerThread15wait_until_coldE")->id);
  EXPECT_EQ(covered.size(), runtimes().size()) << "a new row needs a line here";
  for (const auto* other : {"/usr/lib/libtbbmalloc.so.2", "/usr/lib/libc.so.6", ""})
    EXPECT_EQ(runtime_of_file(other), nullptr) << other;
}

std::string_view id_of(const std::string& path) {
  const auto* runtime = runtime_of_file(path);
  return runtime != nullptr ? runtime->id : "none";
}

TEST(Runtimes, AFolderNamedAfterOneIsNotIt) {
  std::vector<std::string> folders{"openblas-test", "blis-0.9"};
  for (const Runtime& runtime : runtimes()) {
    folders.emplace_back(runtime.id);
    if (!runtime.package.empty()) folders.emplace_back(runtime.package);
  }
  for (const auto& folder : folders) {
    const auto root = "/home/ada/envs/" + folder;
    EXPECT_EQ(id_of(root + "/bin/python3.12"), "python") << root;
    for (const auto* file :
         {"/lib/libz.so.1", "/fast.cpython-312-x86_64-linux-gnu.so", "/lib/python3.12/lib-dynload/_ssl.so",
          "/lib/python3.12/site-packages/yaml/_yaml.so", "/lib/python3.12/site-packages/detectron2/_C.so"}) {
      EXPECT_EQ(id_of(root + file), "none") << root + file;
    }
  }
}

TEST(Runtimes, APackageIsKnownWhereverItIsInstalled) {
  EXPECT_EQ(id_of("/envs/vllm/lib/python3.12/site-packages/sklearn/tree/_tree.so"), "scikit-learn");
  EXPECT_EQ(id_of("/usr/lib/python3/dist-packages/numba/np/ufunc/_internal.so"), "numba");
  EXPECT_EQ(id_of("/src/vllm/vllm/_C.abi3.so"), "vllm");
  EXPECT_EQ(id_of("/src/build/cp312/sklearn/cluster/_k_means_lloyd.so"), "scikit-learn");
  EXPECT_EQ(id_of("/usr/lib/x86_64-linux-gnu/openblas-pthread/libblas.so.3"), "openblas");
}

TEST(Runtimes, EachPoolHasAControlThatAPlanCanName) {
  for (const Runtime& runtime : runtimes()) {
    if (runtime.threads == Threads::none) continue;
    const auto call =
        fmt::format(fmt::runtime(runtime.starts_workers ? runtime.worker_advice : runtime.count_call), 37);
    EXPECT_TRUE(!runtime.plan_variables.empty() || call.contains("37")) << runtime.id;
    for (const auto name : runtime.plan_variables) EXPECT_THAT(runtime.count_variables, testing::Contains(name));
  }
}

}  // namespace
}  // namespace threadfit
