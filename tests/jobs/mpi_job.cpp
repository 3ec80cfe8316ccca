// Open MPI ranks that work and then meet at a barrier.
//
//   mpirun mpi_job [seconds=S] [work=M] [heavy_rank=R weight=W]
//
// A step is M million rounds of integer work in all. Rank R gets W times the share of any other, and prints
// "heavy_pid=<PID>". Rank 0 reports for the job.

#include <unistd.h>

#include <string>

#include "timed_steps.hpp"

using namespace timed_steps;

int main(int argc, char** argv) {
  const Options options = read_options(argc, argv, {{"seconds", 3}, {"work", 0}, {"heavy_rank", 0}, {"weight", 1}});
  const char* mpi = "libmpi.so.40";
  void* world = load_symbol<void>(mpi, "ompi_mpi_comm_world");  // what MPI_COMM_WORLD stands for
  const auto barrier = load_symbol<int(void*)>(mpi, "MPI_Barrier");
  int rank = 0;
  int ranks = 0;
  load_symbol<int(int*, char***)>(mpi, "MPI_Init")(&argc, &argv);
  load_symbol<int(void*, int*)>(mpi, "MPI_Comm_rank")(world, &rank);
  load_symbol<int(void*, int*)>(mpi, "MPI_Comm_size")(world, &ranks);

  const bool is_heavy = rank == options.at("heavy_rank");
  if (is_heavy) say("heavy_pid=" + std::to_string(getpid()));
  const double weight = options.at("weight");
  const double work = options.at("work") * (is_heavy ? weight : 1) / (ranks - 1 + weight);
  const auto step = [&] {
    sink = churn(work);
    barrier(world);
  };
  step();  // the ranks connect on first use
  while (rank != 0) step();
  await_start();
  run_steps(step, options.at("seconds"));
}
