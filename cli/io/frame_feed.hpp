#pragma once

#include <memory>

#include "daemon/http/user_names.hpp"
#include "diagnosis/tracker.hpp"
#include "exporters/top/frame.hpp"
#include "monitor/monitor.hpp"

namespace threadfit::top {

// Makes `top`'s frames. Each is what `diagnose` would say of one second, so the two agree.
class FrameSource {
 public:
  explicit FrameSource(const Settings& settings);

  // Watches for that second. If it throws InspectionError, it can be called again.
  Frame next();

 private:
  double seconds_;
  Monitor monitor_;
  Tracker tracker_;
  UserNames user_names_;
};

// Runs a FrameSource on a thread of its own, so that keys never wait for it. Nor does the exit: that thread may be
// stuck on a hung mount, so it is left behind.
class FrameFeed {
 public:
  explicit FrameFeed(const Settings& settings);
  FrameFeed(const FrameFeed&) = delete;
  FrameFeed& operator=(const FrameFeed&) = delete;
  ~FrameFeed();

  // Readable when there is something to take.
  int descriptor() const;

  // The latest frame, or why it could not be made this time. Rethrows what has ended the watching for good.
  Reading<Frame> take();

  void pause(bool is_paused);

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace threadfit::top
