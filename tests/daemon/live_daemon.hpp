#pragma once

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iterator>
#include <thread>

#include "model/text.hpp"
#include "probes/file.hpp"
#include "tests/support/live.hpp"

// For tests that run the real daemon. Everything listens on loopback, on a port that the kernel chose.
namespace threadfit::test {

// Whether it comes true. The limit only ends a failing test.
template <class Condition>
bool eventually(Condition condition) {
  const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(40);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > limit) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  return true;
}

inline bool contains(std::string_view text, std::string_view part) {
  return text.contains(part);
}

inline Words joined(Words first, const Words& more) {
  first.insert(first.end(), more.begin(), more.end());
  return first;
}

// As an ordinary user, who needs no account.
inline Words as(int user, const Words& command) {
  const auto id = std::to_string(user);
  return joined({"setpriv", "--reuid=" + id, "--regid=" + id, "--clear-groups"}, command);
}

struct Reply {
  int status = 0;  // 0 if there was no answer
  std::string body;
};

inline Reply fetch(const std::string& url, Words options = {}) {
  options.insert(options.begin(), {"curl", "-sg", "--max-time", "10", "--write-out", "%{stderr}%{http_code}", url});
  const auto finished = run(options);
  return {parse_number<int>(finished.err).value_or(0), finished.out};
}

// The value on the line that starts with this series.
inline std::optional<double> value_in(const std::string& metrics, const std::string& series) {
  const auto at = metrics.find('\n' + series + ' ');
  if (at == std::string::npos) return std::nullopt;
  return std::strtod(&metrics[at + series.size() + 2], nullptr);
}

inline sockaddr_in loopback(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

// Accepts connections, and answers none until asked to.
class Listener {
 public:
  Listener() : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    auto address = loopback(0);
    socklen_t length = sizeof(address);
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (bind(socket_.get(), generic, length) != 0 || listen(socket_.get(), 64) != 0)
      throw std::runtime_error("no port");
    getsockname(socket_.get(), generic, &length);
    address_ = "127.0.0.1:" + std::to_string(ntohs(address.sin_port));
  }

  const std::string& address() const { return address_; }

  // The next request's body, which must be one line of JSON.
  nlohmann::json answer(int status) const {
    pollfd waiting{socket_.get(), POLLIN};
    if (poll(&waiting, 1, 40'000) != 1) throw std::runtime_error("no request came");
    const Descriptor client(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    std::string request;
    for (char letter = 0; !request.ends_with("}\n") && recv(client.get(), &letter, 1, 0) == 1;) request += letter;
    const auto reply = "HTTP/1.1 " + std::to_string(status) + " X\r\nContent-Length: 0\r\n\r\n";
    send(client.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
    return nlohmann::json::parse(request.substr(request.find("\r\n\r\n")));
  }

 private:
  Descriptor socket_;
  std::string address_;
};

inline std::string free_address() {
  return Listener().address();
}

// The oldest first.
inline std::vector<int> children_of(int pid) {
  std::ifstream list(process_path(pid, "task/" + std::to_string(pid) + "/children"));
  return {std::istream_iterator<int>(list), {}};
}

class Daemon : public Child {
 public:
  // `launcher` is what runs it.
  explicit Daemon(const Words& options, Words launcher = {threadfit_binary})
      : Child(command_of(options, std::move(launcher))) {
    const auto line = await_log("serving ");
    url_ = line.substr(line.find("http"), line.rfind('/') - line.find("http"));
  }

  const std::string& url() const { return url_; }
  int port() const { return std::stoi(url_.substr(url_.rfind(':') + 1)); }
  std::string metrics() const { return fetch(url_ + "/metrics").body; }
  double sweeps() const { return value_in(metrics(), "threadfit_sweeps_total").value_or(0); }

  // The next line of the log that holds this text.
  std::string await_log(std::string_view text) {
    std::string passed;
    for (auto line = read_error_line(); !line.empty(); line = read_error_line()) {
      if (contains(line, text)) return line;
      passed += line + '\n';
    }
    throw std::runtime_error("the daemon ended:\n" + passed);
  }

  int publisher_pid() const { return children_of(pid()).at(0); }

 private:
  static Words command_of(const Words& options, Words command) {
    command.emplace_back("daemon");
    if (options.empty() || options.front() != "--config") {
      command.insert(command.end(), {"--listen", "127.0.0.1:0", "--interval", "200ms"});
    }
    // The default socket is the host's.
    if (!std::ranges::contains(options, "--socket")) command.insert(command.end(), {"--socket", ""});
    command.insert(command.end(), options.begin(), options.end());
    return command;
  }

  std::string url_;
};

// Eight spinning threads of a Slurm job on one CPU, under a name that no other process has.
struct SlowJob {
  SlowJob()
      : job({linked(), "170"},
            {.env = {{"OMP_NUM_THREADS", "8"}, {"GOMP_SPINCOUNT", "INFINITE"}, {"SLURM_JOB_ID", "4121"}},
             .cpus = own_cpus(1)}) {}

  std::string linked() const {
    std::filesystem::create_symlink(omp_job, folder.path / name);
    return folder.path / name;
  }

  TempDir folder;
  std::string name = "job-" + folder.path.string().substr(folder.path.string().size() - 6);
  Job job;
};

}  // namespace threadfit::test
