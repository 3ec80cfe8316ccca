#include <filesystem>
#include <fstream>

#include "exporters/jobs/jobs.hpp"
#include "formats/history/job_store.hpp"
#include "formats/socket_messages.hpp"
#include "tests/fuzz/targets.hpp"

namespace threadfit {
namespace {

void render_all(const JobList& list) {
  for (const JobQuery& query : {JobQuery{}, JobQuery{.id = "1"}, JobQuery{.by = JobGrouping::user}}) {
    require_printable(render_text(list, query, {}));
    require_printable(render_csv(list, query));
    require_printable(render_json(list, query));
    require_printable(render_html(list, query));
  }
}

}  // namespace

// A query that made the store throw would let any user have the history set aside as damaged.
void fuzz_job_query(const JobQuery& query) {
  static const JobStore store = [] {
    JobStore made(":memory:", sqlite::Access::write);
    made.save({{.id = "a-1", .uid = 1, .job = "7", .end_time = 9000}, {.id = "b-2", .uid = 2, .job = "7"}});
    return made;
  }();
  for (const JobRecord& job : store.find(query).jobs) require(!query.uid || job.uid == query.uid);
}

void fuzz_job_list(std::string_view line) {
  if (const auto list = read_job_list(line)) render_all(*list);
}

void fuzz_history_file(std::string_view bytes) {
  for (const char* stale : {"history-wal", "history-shm"}) std::filesystem::remove(stale);
  std::ofstream("history") << bytes;
  try {
    const JobStore store("history", sqlite::Access::read);
    int checks = 0;  // a file can hold a view that never ends
    for (const auto by : {JobGrouping::none, JobGrouping::user})
      render_all(store.find({.by = by, .limit = 10}, [&] { return ++checks > 100; }));
  } catch (const InspectionError& error) {
    require_printable(error.what());
  }
}

}  // namespace threadfit
