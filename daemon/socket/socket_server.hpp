#pragma once

#include "daemon/history/history.hpp"
#include "daemon/sandbox/channel.hpp"
#include "daemon/socket/listening_socket.hpp"

namespace threadfit {

// Reads users' requests in the publisher, passes them to the sampler as orders or to the history as queries, and
// returns the answers. No user can make it wait. It returns once the sampler has gone.
void serve_users(const ListeningSocket& socket, const Channel& sampler, History& history);

}  // namespace threadfit
