// Ranks that work and then meet over TCP, as srun starts them.
//
//   exchange_job ADDRESS [port=P] [steps=N] [work=M] [heavy_rank=R weight=W]
//
// ADDRESS is rank 0's. A step is M million rounds of integer work for each rank, and W times that for rank R.

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <vector>

#include "timed_steps.hpp"

using namespace timed_steps;

namespace {

int number_in(const char* variable) {
  const char* value = std::getenv(variable);
  if (value == nullptr) fail(std::string(variable) + " is not set");
  return std::stoi(value);
}

// Rank 0 has a connection to each of the others, and they have one to it.
std::vector<int> connect_ranks(const char* host, int port, int rank, int ranks) {
  const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {inet_addr(host)}};
  const auto* place = reinterpret_cast<const sockaddr*>(&address);
  const int yes = 1;
  for (int attempt = 0; attempt < 600; ++attempt) {
    const int own = socket(AF_INET, SOCK_STREAM, 0);
    if (own < 0) break;
    setsockopt(own, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof(yes));
    setsockopt(own, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
    if (rank > 0 && connect(own, place, sizeof(address)) == 0) return {own};
    if (rank == 0 && bind(own, place, sizeof(address)) == 0 && listen(own, ranks) == 0) {
      std::vector<int> peers(ranks - 1);
      for (int& peer : peers) peer = accept(own, nullptr, nullptr);
      return peers;
    }
    close(own);
    usleep(100'000);
  }
  fail("the ranks did not meet");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) fail("give rank 0's address");
  const Options options = read_options(
      argc - 1, argv + 1, {{"port", 7000}, {"steps", 100}, {"work", 10}, {"heavy_rank", 0}, {"weight", 1}});
  const int rank = number_in("SLURM_PROCID");
  const auto peers = connect_ranks(argv[1], static_cast<int>(options.at("port")), rank, number_in("SLURM_NTASKS"));
  const double work = options.at("work") * (rank == options.at("heavy_rank") ? options.at("weight") : 1);
  char token = 0;
  for (int step = 0; step < options.at("steps"); ++step) {
#pragma omp parallel num_threads(1)  // so that it has a runtime by which the daemon knows it
    sink = churn(work);
    if (rank > 0 && write(peers[0], &token, 1) != 1) return 1;
    for (const int peer : peers) {
      if (read(peer, &token, 1) != 1) return 1;
    }
    for (const int peer : peers) {
      if (rank == 0 && write(peer, &token, 1) != 1) return 1;
    }
  }
}
