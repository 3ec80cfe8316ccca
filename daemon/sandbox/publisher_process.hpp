#pragma once

#include <optional>

#include "daemon/history/state_folder.hpp"
#include "daemon/sandbox/channel.hpp"
#include "daemon/sandbox/messages.hpp"
#include "daemon/sandbox/privileges.hpp"
#include "daemon/socket/listening_socket.hpp"

namespace threadfit {

// The sampler's handle on the publisher. Its calls throw InspectionError if that process has died or is stuck.
class PublisherProcess {
 public:
  // Forks, so no other thread may be running. It does not exec, as the new user may not be allowed to read our file.
  // The socket and the folder, if any, stay open only in the publisher.
  PublisherProcess(const std::optional<SystemUser>& user, std::optional<ListeningSocket> socket,
                   std::optional<StateFolder> folder);
  PublisherProcess(const PublisherProcess&) = delete;
  PublisherProcess& operator=(const PublisherProcess&) = delete;
  ~PublisherProcess();  // waits for it to delete what it has pushed

  void tell(const Message& message) const;

  // Waits for the answer, and throws InputError if that is a refusal.
  void ask(const Message& message) const;

  // The link on which users' orders come. There is none without a socket, or once it has been taken.
  std::optional<Channel> take_orders() { return std::exchange(orders_, std::nullopt); }

 private:
  std::optional<Channel> channel_;
  std::optional<Channel> orders_;
  int pid_ = 0;
};

}  // namespace threadfit
