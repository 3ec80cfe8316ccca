#include "daemon/sandbox/publisher_process.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "daemon/http/publisher.hpp"
#include "daemon/journal.hpp"
#include "daemon/socket/socket_server.hpp"
#include "model/errors.hpp"

namespace threadfit {
namespace {

// Apart from orders.hpp, all that the privileged process reads from the one that faces the network is a short text, to
// be logged.
constexpr std::size_t max_answer_length = 16384;

constexpr auto publisher_lost = "the publishing process has died or is stuck";

[[noreturn]] void become_publisher(const Channel& sampler, const std::optional<SystemUser>& user,
                                   const std::optional<ListeningSocket>& socket, const std::optional<Channel>& orders,
                                   std::optional<StateFolder> folder) {
  try {
    prctl(PR_SET_NAME, "threadfit-http");
    drop_all_privileges(user);
    static History history(std::move(folder));  // static, since threads use it until the process exits
    if (socket) std::thread(serve_users, std::cref(*socket), std::cref(*orders), std::ref(history)).detach();
    run_publisher(sampler, history);
    if (socket) socket->remove_file();
    _exit(0);
  } catch (const std::exception& error) {
    log(Priority::error, std::string("threadfit: ") + error.what());
    _exit(1);
  }
}

}  // namespace

PublisherProcess::PublisherProcess(const std::optional<SystemUser>& user, std::optional<ListeningSocket> socket,
                                   std::optional<StateFolder> folder) {
  auto [ours, theirs] = Channel::make_pair();
  channel_ = std::move(ours);
  std::optional<Channel> their_orders;
  if (socket) std::tie(orders_, their_orders) = Channel::make_pair();
  pid_ = fork();
  if (pid_ < 0) throw InspectionError("cannot start the publishing process: " + error_text(errno));
  if (pid_ == 0) {
    channel_.reset();
    orders_.reset();
    become_publisher(theirs, user, socket, their_orders, std::move(folder));
  }
  socket.reset();
  folder.reset();
}

PublisherProcess::~PublisherProcess() {
  channel_->stop_sending();
  errno = 0;
  channel_->receive(0);  // returns when it has closed its end, or stays stuck
  waitpid(pid_, nullptr, errno == 0 ? 0 : WNOHANG);
}

void PublisherProcess::tell(const Message& message) const {
  if (!channel_->send(encode(message))) throw InspectionError(publisher_lost);
}

void PublisherProcess::ask(const Message& message) const {
  tell(message);
  const auto refusal = channel_->receive(max_answer_length);
  if (!refusal) throw InspectionError(publisher_lost);
  if (!refusal->empty()) throw InputError(*refusal);
}

}  // namespace threadfit
