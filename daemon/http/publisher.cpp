#include "daemon/http/publisher.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <limits>

#include "daemon/http/http_server.hpp"
#include "daemon/http/user_names.hpp"
#include "daemon/journal.hpp"
#include "daemon/push/targets.hpp"
#include "daemon/resident_memory.hpp"
#include "daemon/sandbox/messages.hpp"
#include "exporters/html/html.hpp"
#include "exporters/jobs/jobs.hpp"
#include "exporters/json/events.hpp"
#include "exporters/json/json.hpp"
#include "exporters/metrics/metrics.hpp"
#include "model/errors.hpp"
#include "model/settings/hidden_jobs.hpp"
#include "probes/clock.hpp"

namespace threadfit {
namespace {

class Publisher {
 public:
  Publisher(const Channel& sampler, History& history) : sampler_(sampler), history_(history) {}

  void run() {
    for (;;) {
      // Until there is a report, clients wait in the listen queue.
      const bool serves = status_.sweeps > 0;
      std::array<pollfd, 2> events{{{sampler_.descriptor(), POLLIN}, {serves ? server_->descriptor() : -1, POLLIN}}};
      const int ready = poll(events.data(), events.size(), serves ? server_->timeout_ms() : -1);
      if (events[0].revents != 0) {
        const auto bytes = sampler_.receive(std::numeric_limits<std::size_t>::max());
        if (!bytes) break;
        std::visit([this](auto message) { this->handle(std::move(message)); }, decode(*bytes));
      }
      if (serves && (ready == 0 || events[1].revents != 0)) server_->serve();
    }
    server_.reset();
    history_.finish();
    targets_.finish();
  }

 private:
  void handle(Ping /*ping*/) { sampler_.send(""); }

  void handle(ReloadRefused /*refusal*/) {
    status_.reload_succeeded = false;
    pages_.clear();
  }

  void handle(ServiceSettings settings) {
    try {
      history_.check();
      Targets::check(settings.push);
      if (!server_ || settings.http != settings_.http) move_listener(settings.http);
    } catch (const InputError& error) {
      sampler_.send(error.what());
      return;
    }
    targets_.configure(settings.push);
    history_.configure(settings.history);
    settings_ = std::move(settings);
    status_.reload_succeeded = true;
    update_job_hiding();
    pages_.clear();
    sampler_.send("");
  }

  void handle(Sweep sweep) {
    const Sweep before = std::exchange(sweep_, std::move(sweep));
    const double seconds = status_.sweeps > 0 ? sweep_.time - before.time : 0;
    status_.sweeps += sweep_.is_between_sweeps ? 0 : 1;
    update_job_hiding();
    pages_.clear();
    // The owner of a job that has just ended is still needed, for its last events.
    auto names = user_names_.of(sweep_.report);
    status_.user_names.insert(names.begin(), names.end());
    sweep_.report.origin = {targets_.instance(), std::time(nullptr), names};
    totals_.add(sweep_.report, seconds, settings_.max_workloads);
    for (const auto& event : events_between(before.report, sweep_.report)) publish_event(event);
    record_jobs();
    status_.user_names = std::move(names);
    // The operator chose where pushes go, so they hide nothing.
    if (targets_.wants_metrics()) targets_.post_metrics(hides_jobs_ ? metrics(false) : *page("/metrics").body);
    if (status_.sweeps == 2 && !sweep_.is_between_sweeps) release_start_up_pages();  // by now the history is open
  }

  void record_jobs() {
    const bool posts_ends = settings_.push.job_ends && targets_.wants_events();
    if (!history_.is_kept() && !posts_ends) return;
    for (const JobRecord& job : history_.add(sweep_.report, status_.user_names)) {
      if (posts_ends) targets_.post_event(render_end_event(job, targets_.instance(), std::time(nullptr)));
    }
  }

  void update_job_hiding() {
    const HttpSettings& http = settings_.http;
    const bool hides = sweep_.host_hides_processes && http.user.empty() && !http.show_hidden_jobs;
    if (std::exchange(hides_jobs_, hides) == hides) return;
    if (hides) {
      log(Priority::warning, std::string(hidden_jobs_notice));
    } else {
      log(Priority::info, "the pages show jobs again");
    }
  }

  std::string metrics(bool hide_jobs) {
    status_.deliveries = targets_.deliveries();
    if (hide_jobs) return render_metrics_without_jobs(sweep_.report, status_);
    return render_metrics(sweep_.report, totals_, status_);
  }

  void publish_event(const Event& event) {
    const bool is_alert =
        event.finding->severity > Severity::note && event.finding->confidence != Confidence::worth_a_try;
    if (is_alert || event.kind == Event::Kind::changed) {
      log(Priority::info, render_line(event, status_));
    }
    if (targets_.wants_events())
      targets_.post_event(render_json(event, status_, targets_.instance(), std::time(nullptr)));
  }

  void listen(const HttpSettings& settings) {
    server_.emplace(settings, [this](std::string_view path) { return page(path); });
  }

  // The old listener is closed first, because the new one may want its port. If the new one fails, it is reopened.
  void move_listener(const HttpSettings& settings) {
    HttpSettings old = settings_.http;
    old.listen = server_ ? server_->address() : "";
    try {
      listen(settings);
    } catch (const InputError& error) {
      if (old.listen.empty()) throw;
      try {
        listen(old);
      } catch (const InputError&) {
        throw InspectionError(fmt::format("{}, and {} was taken meanwhile", error.what(), old.listen));
      }
      throw;
    }
    log(Priority::info,
        fmt::format("serving http{}://{}/metrics", settings.tls_key.empty() ? "" : "s", server_->address()));
  }

  // Rendered when first asked for, and kept until the next sweep. No request starts a probe.
  HttpPage page(std::string_view path) {
    const auto cached = [&](std::string_view content_type, auto render) {
      auto& body = pages_[std::string(path)];
      if (!body) body = std::make_shared<const std::string>(render());
      return HttpPage{content_type, body};
    };
    const Report& report = sweep_.report;
    const auto json = [&] { return hides_jobs_ ? render_json_without_jobs(report) : render_json(report); };
    const auto html = [&] { return hides_jobs_ ? render_html_without_jobs(report) : render_html(report); };
    if (path == "/metrics") return cached(metrics_content_type, [&] { return metrics(hides_jobs_); });
    if (path == "/report.json") return cached("application/json", json);
    if (path == "/") return cached("text/html; charset=utf-8", html);
    if (path == "/healthz") return health();
    return text_page("not found; try /, /metrics, /report.json or /healthz\n", 404);
  }

  HttpPage health() const {
    const double age = seconds_since_boot() - sweep_.time;
    if (age < std::max(3 * sweep_.interval_seconds, 3.0)) return text_page("ok\n", 200);
    return text_page(fmt::format("the last sweep was {:.0f} s ago\n", age), 503);
  }

  const Channel& sampler_;
  History& history_;
  ServiceSettings settings_;
  Sweep sweep_;
  bool hides_jobs_ = false;  // from the pages
  MetricTotals totals_;
  ServiceStatus status_;
  UserNames user_names_;
  std::map<std::string, std::shared_ptr<const std::string>> pages_;
  Targets targets_;
  std::optional<HttpServer> server_;
};

}  // namespace

void run_publisher(const Channel& sampler, History& history) {
  Publisher(sampler, history).run();
}

}  // namespace threadfit
