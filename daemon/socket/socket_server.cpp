#include "daemon/socket/socket_server.hpp"

#include <poll.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <list>
#include <set>

#include "daemon/journal.hpp"
#include "daemon/sandbox/orders.hpp"
#include "daemon/socket/user_limits.hpp"
#include "probes/clock.hpp"
#include "probes/unix_socket.hpp"

namespace threadfit {
namespace {

constexpr double request_seconds = 2;  // to send the whole request in
constexpr double answer_seconds = 5;   // to read the whole answer in
// Connections are taken in small batches with a rest between, so that a flood of them costs little CPU.
constexpr int most_accepted_at_once = 32;
constexpr double accept_rest_seconds = 0.005;

struct Connection {
  enum class Stage { asking, queued, waiting, answering, done };  // only a query is queued

  Descriptor socket;  // closed if the caller leaves while it waits
  ucred caller{};
  std::uint64_t ticket = 0;
  Stage stage = Stage::asking;
  double deadline = 0;
  std::string bytes;  // of the request so far, and later of the answer
  std::size_t bytes_sent = 0;
  std::size_t threads = 0;  // that its burst is counted as having
  double cpu_seconds = 0;   // that its burst or its search cost
  bool wants_to_stop = false;
  std::optional<JobQuery> query;

  // A hang-up is reported without being asked for.
  short events() const { return stage == Stage::answering ? POLLOUT : wants_to_stop ? 0 : POLLIN; }
};

using Stage = Connection::Stage;

SampleOrder order_for(const SampleRequest& request, const Connection& connection) {
  SampleOrder order{.ticket = connection.ticket,
                    .caller = {connection.caller.uid, connection.caller.gid},
                    .milliseconds = static_cast<std::uint32_t>(1000 * request.seconds)};
  for (const auto& workload : request.workloads) {
    for (const auto& [pid, tid] : workload) order.threads.at(order.thread_count++) = {order.workload_count, pid, tid};
    ++order.workload_count;
  }
  return order;
}

void answer(Connection& connection, std::string line) {
  connection.stage = connection.socket ? Stage::answering : Stage::done;
  connection.deadline = seconds_since_boot() + answer_seconds;
  connection.bytes = std::move(line);
}

void send_answer(Connection& connection) {
  const auto rest = std::string_view(connection.bytes).substr(connection.bytes_sent);
  const auto sent = send(connection.socket.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
  if (sent > 0) connection.bytes_sent += sent;
  if (sent == std::ssize(rest) || (sent < 0 && errno != EAGAIN)) connection.stage = Stage::done;
}

class Server {
 public:
  Server(const ListeningSocket& socket, const Channel& sampler, History& history)
      : socket_(socket), sampler_(sampler), history_(history) {}

  void run() {
    for (;;) {
      const auto events = wait();
      auto event = events.begin() + 3;
      for (Connection& connection : connections_) attend(connection, (event++)->revents);
      if (events[0].revents != 0 && !take_result()) return;
      if (events[2].revents != 0) {
        for (auto& [ticket, cpu_seconds, line] : history_.take_answers()) deliver(ticket, cpu_seconds, std::move(line));
      }
      drop_finished();
      start_searches();
      if (events[1].revents != 0) accept_some();
    }
  }

 private:
  // The sampler's events, the listening socket's, the history's, and then each connection's.
  std::vector<pollfd> wait() const {
    const double now = seconds_since_boot();
    const bool accepts = now >= next_accept_;
    double deadline = accepts ? INFINITY : next_accept_;
    std::vector<pollfd> events{{sampler_.descriptor(), POLLIN},
                               {accepts ? socket_.descriptor() : -1, POLLIN},
                               {history_.answers_descriptor(), POLLIN}};
    for (const Connection& connection : connections_) {
      events.push_back({connection.socket.get(), connection.events()});
      deadline = std::min(deadline, connection.deadline);
    }
    poll(events.data(), events.size(),
         std::isinf(deadline) ? -1 : 1 + static_cast<int>(1000 * std::max(0.0, deadline - now)));
    return events;
  }

  void accept_some() {
    const double now = seconds_since_boot();
    next_accept_ = now + accept_rest_seconds;
    for (int i = 0; i < most_accepted_at_once; ++i) {
      Descriptor socket(accept4(socket_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
      const auto caller = socket ? peer_of(socket) : std::nullopt;
      if (!caller) return;
      Connection connection{std::move(socket), *caller, ++tickets_, Stage::asking, now + request_seconds};
      if (const auto refusal = limits_.connect(caller->uid, now)) {
        answer(connection, write_answer(*refusal));
        send_answer(connection);
      } else {
        connections_.push_back(std::move(connection));
      }
    }
  }

  void attend(Connection& connection, short events) {
    if (events == 0) return;
    if (connection.stage == Stage::asking) return receive_request(connection);
    if (connection.stage == Stage::answering) return send_answer(connection);
    // Whatever comes after the request, its end included, means that the caller has seen enough.
    if (!std::exchange(connection.wants_to_stop, true) && !connection.query)
      sampler_.send(bytes_of(StopOrder{connection.ticket}));
    if ((events & (POLLHUP | POLLERR)) != 0) connection.socket = Descriptor();
  }

  void receive_request(Connection& connection) {
    std::array<char, most_request_bytes> chunk;
    const auto length = recv(connection.socket.get(), chunk.data(), chunk.size(), 0);
    if (length <= 0) {
      if (length == 0 || errno != EAGAIN) connection.stage = Stage::done;
      return;
    }
    connection.bytes.append(chunk.data(), length);
    const auto end = connection.bytes.find('\n');
    if (end == std::string::npos && connection.bytes.size() <= most_request_bytes) return;
    const auto request = read_request(std::string_view(connection.bytes).substr(0, end));
    const auto start_either = [&](const auto& asked) { return this->start(asked, connection); };
    if (const auto refusal = request ? std::visit(start_either, *request) : request.missing())
      answer(connection, write_answer(*refusal));
  }

  // These two give the reason if they do not.
  std::optional<Missing> start(JobQuery query, Connection& connection) const {
    if (!history_.is_kept()) return Missing{"it keeps no history; start it with --state-dir DIR"};
    if (connection.caller.uid != 0) {
      const auto own = static_cast<int>(connection.caller.uid);
      if (query.uid.value_or(own) != own) return Missing{"only root may see another user's jobs"};
      query.uid = own;
    }
    connection.query = std::move(query);
    connection.stage = Stage::queued;
    connection.deadline = INFINITY;
    return std::nullopt;
  }

  // A user has one search at a time, from its start until its answer has been read, and waits for the next.
  void start_searches() {
    std::set<uid_t> searching;
    for (const Connection& connection : connections_) {
      if (connection.query && connection.stage != Stage::queued) searching.insert(connection.caller.uid);
    }
    for (Connection& connection : connections_) {
      if (searching.size() >= UserLimits::most_searches) return;
      if (connection.stage != Stage::queued || !searching.insert(connection.caller.uid).second) continue;
      connection.stage = Stage::waiting;
      history_.ask(connection.ticket, *connection.query);
    }
  }

  std::optional<Missing> start(const SampleRequest& request, Connection& connection) {
    if (request.pid != connection.caller.pid || request.pid == 0)
      return Missing{"you are in another PID namespace than it is; run threadfit outside the container"};
    const SampleOrder order = order_for(request, connection);
    const std::size_t threads = std::max(order.thread_count, order.workload_count);
    if (auto refusal = limits_.start_burst(connection.caller.uid, threads, seconds_since_boot())) return refusal;
    connection.threads = threads;
    connection.stage = Stage::waiting;
    connection.deadline = INFINITY;  // it counts against its user for as long as the sampler works on it
    sampler_.send(bytes_of(order));
    return std::nullopt;
  }

  // False if the sampler has gone.
  bool take_result() {
    auto bytes = sampler_.receive(std::numeric_limits<std::size_t>::max());
    const auto result =
        bytes ? from_bytes<OrderResult>(std::string_view(*bytes).substr(0, sizeof(OrderResult))) : std::nullopt;
    if (!result) return false;
    deliver(result->ticket, result->cpu_seconds, std::move(bytes->erase(0, sizeof(OrderResult))));
    return true;
  }

  void deliver(std::uint64_t ticket, double cpu_seconds, std::string line) {
    const auto connection = std::ranges::find(connections_, ticket, &Connection::ticket);
    if (connection == connections_.end()) return;
    connection->cpu_seconds = cpu_seconds;
    answer(*connection, std::move(line));
  }

  // A burst counts until its answer has been read, which bounds the memory that slow readers hold.
  void drop_finished() {
    const double now = seconds_since_boot();
    connections_.remove_if([&](const Connection& connection) {
      const bool is_abandoned = connection.stage == Stage::queued && !connection.socket;
      if (connection.stage != Stage::done && now < connection.deadline && !is_abandoned) return false;
      if (connection.query) limits_.charge(connection.caller.uid, connection.cpu_seconds);
      if (connection.threads > 0) limits_.end_burst(connection.caller.uid, connection.threads, connection.cpu_seconds);
      limits_.disconnect(connection.caller.uid);
      return true;
    });
  }

  const ListeningSocket& socket_;
  const Channel& sampler_;
  History& history_;
  UserLimits limits_;
  std::list<Connection> connections_;
  std::uint64_t tickets_ = 0;
  double next_accept_ = 0;
};

}  // namespace

void serve_users(const ListeningSocket& socket, const Channel& sampler, History& history) {
  try {
    Server(socket, sampler, history).run();
  } catch (const std::exception& error) {
    log(Priority::error, std::string("stopped answering users: ") + error.what());
  }
  shutdown(socket.descriptor(), SHUT_RDWR);  // so that callers are turned away, and do not wait
}

}  // namespace threadfit
