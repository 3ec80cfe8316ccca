// A job's libraries are whatever its owner likes.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <future>

#include "probes/code/elf_file.hpp"
#include "probes/code/locations.hpp"
#include "probes/hang_guard.hpp"
#include "probes/inspection/inspector.hpp"
#include "tests/daemon/live_daemon.hpp"
#include "tests/support/needs.hpp"

namespace threadfit::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

// A small ELF file that imports OpenMP, under a name that makes the inspector read it.
std::string copy_as_openblas(const fs::path& folder, const std::string& source = omp_job) {
  fs::create_directories(folder);
  fs::copy_file(source, folder / "libopenblas.so.0");
  return folder / "libopenblas.so.0";
}

// Maps that library into this process, which then inspects itself.
struct MappedFile : testing::Test {
  TempDir folder;
  std::string path = copy_as_openblas(folder.path / "lib");
  std::size_t size = fs::file_size(path);
  void* memory = mmap(nullptr, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, Descriptor(open(path.c_str(), 0)).get(), 0);
  std::uint64_t start = reinterpret_cast<std::uint64_t>(memory);
  CodeMapping mapping{.start = start, .end = start + size, .path = path};

  void SetUp() override {
    ASSERT_NE(memory, MAP_FAILED);
    ASSERT_TRUE(inspect_process(getpid(), "test", false).find("openblas")->uses_openmp);
  }
  void TearDown() override { munmap(memory, size); }

  void expect_known_by_name_only() const {
    const auto inspection = inspect_process(getpid(), "test", false);
    ASSERT_NE(inspection.find("openblas"), nullptr);
    EXPECT_FALSE(inspection.find("openblas")->uses_openmp);
    const SampleSite site = find_locations(getpid(), {start + size / 2}).at(start + size / 2).site;
    EXPECT_EQ(site.module, "libopenblas.so.0");
    EXPECT_EQ(site.symbol, "");
  }
};

TEST_F(MappedFile, Truncated) {
  for (const auto length : {size / 2, sizeof(Elf64_Ehdr), std::size_t{0}}) {
    fs::resize_file(path, length);
    expect_known_by_name_only();
  }
}

TEST_F(MappedFile, Deleted) {
  fs::remove(path);
  expect_known_by_name_only();
}

TEST_F(MappedFile, ReplacedByAFifo) {
  fs::remove(path);
  ASSERT_EQ(mkfifo(path.c_str(), 0666), 0);
  expect_known_by_name_only();
  EXPECT_FALSE(ElfFile::open(getpid(), mapping)) << "as when the swap comes after the maps were read";
}

TEST_F(MappedFile, CoveredByAnotherFile) {
  NEEDS(host::namespaces());
  const auto other = copy_as_openblas(folder.path / "private");
  const int child = fork();
  if (child == 0) {
    const bool is_covered = unshare(CLONE_NEWNS) == 0 &&
                            mount("none", "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
                            mount(other.c_str(), path.c_str(), nullptr, MS_BIND, nullptr) == 0;
    _exit(is_covered ? raise(SIGSTOP) : 1);
  }
  int status = 0;
  waitpid(child, &status, WUNTRACED);
  ASSERT_TRUE(WIFSTOPPED(status));
  EXPECT_FALSE(inspect_process(child, "test", false).find("openblas")->uses_openmp);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
}

TEST_F(MappedFile, ReachedThroughALink) {
  fs::rename(folder.path / "lib", folder.path / "private");
  fs::create_directory_symlink(folder.path / "private", folder.path / "lib");
  EXPECT_FALSE(ElfFile::open(getpid(), mapping));
}

TEST_F(MappedFile, HugeWithEndlessSymbolTables) {
  auto bytes = *read_file(path);
  Elf64_Ehdr header;
  std::memcpy(&header, bytes.data(), sizeof(header));
  for (int i = 0; i < header.e_shnum; ++i) {
    const Elf64_Shdr table{.sh_type = SHT_DYNSYM, .sh_offset = 1 << 30, .sh_size = 1ULL << 39};
    std::memcpy(&bytes[header.e_shoff + i * sizeof(table)], &table, sizeof(table));
  }
  std::ofstream(path) << bytes;
  fs::resize_file(path, 1ULL << 40);
  ASSERT_TRUE(ElfFile::open(getpid(), mapping));
  expect_known_by_name_only();
}

TEST_F(MappedFile, InAChroot) {
  NEEDS(host::root());
  const int child = fork();
  if (child == 0) _exit(chroot(folder.path.c_str()) == 0 && chdir("/") == 0 ? pause() : 1);
  EXPECT_TRUE(eventually([&] { return fs::read_symlink(process_path(child, "root")) == folder.path; }));
  EXPECT_TRUE(inspect_process(child, "test", false).find("openblas")->uses_openmp);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
}

TEST(HangGuard, GivesUpOnOneSourceUntilItsReadReturns) {
  std::promise<int> answer;
  const auto one = [] { return 1; };
  EXPECT_EQ(unless_hung("dead", [read = answer.get_future().share()] { return read.get(); }), std::nullopt);
  EXPECT_EQ(unless_hung("dead", one), std::nullopt);
  EXPECT_EQ(unless_hung("alive", one), 1);
  answer.set_value(0);
  EXPECT_TRUE(eventually([&] { return unless_hung("dead", one) == 1; }));
}

// A job and its many idle workers have their files on a FUSE mount, whose server is then stopped.
TEST(HungMount, HidesNeitherItsJobNorAnother) {
  NEEDS(host::namespaces(), host::fuse(), host::program("bindfs"), host::perf_events());
  const TempDir folder;
  const auto name = "job-hung";
  copy_as_openblas(folder.path / "files", BUILD_DIR "/tests/libmock_nvml.so");
  fs::copy_file(omp_job, folder.path / "files" / name);
  const auto script = R"(cd "$0"; mkdir mount; (bindfs -f files mount & echo $!)
      until [ -e "mount/$1" ]; do sleep 0.1; done; export LD_PRELOAD=$0/mount/libopenblas.so.0
      "$2" 64 1 0 & exec "$0/mount/$1" 170)";
  const auto farm = BUILD_DIR "/tests/thread_farm";
  Child job({"unshare", "--mount", "sh", "-c", script, folder.path, name, farm}, {.env = {{"OMP_NUM_THREADS", "1"}}});
  const int server = std::stoi(job.read_line());
  for (int process = 0; process < 65; ++process) ASSERT_EQ(job.read_line(), "ready");
  kill(server, SIGSTOP);
  const SlowJob other;
  const auto both = "^job-hung$|" + other.name;

  const auto report = nlohmann::json::parse(run_threadfit({"diagnose", "--format=json", "--match", both}).out);
  ASSERT_EQ(report.at("workloads").size(), 2U);
  EXPECT_THAT(report["workloads"][0]["not_checked"].dump(), HasSubstr("does not answer"));
  EXPECT_THAT(report["workloads"][1].dump(), testing::Not(HasSubstr("does not answer")));

  Daemon daemon({"--match", both}, {"prlimit", "--nofile=48", threadfit_binary});
  daemon.await_log("[oversubscription] on workload " + other.name);
  const auto says_it_hangs = [&] { return contains(fetch(daemon.url() + "/report.json").body, "does not answer"); };
  EXPECT_TRUE(eventually(says_it_hangs));
  EXPECT_LT(list_ids(open_directory(process_path(daemon.pid(), "task"))).size(), 24U);
  kill(daemon.pid(), SIGTERM);
  EXPECT_EQ(daemon.wait(), 0);
  EXPECT_THAT(daemon.read_errors(), testing::Not(HasSubstr("failing")));
}

}  // namespace
}  // namespace threadfit::test
