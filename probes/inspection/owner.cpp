#include "probes/inspection/owner.hpp"

#include <algorithm>
#include <filesystem>

#include "model/text.hpp"
#include "probes/file.hpp"
#include "probes/processes/procfs.hpp"

namespace threadfit {

std::optional<Pod> find_pod(std::string_view cgroups, const std::string& pod_logs_folder) {
  if (!cgroups.contains("pod")) return std::nullopt;
  std::string paths(cgroups);
  std::ranges::replace(paths, '_', '-');  // systemd's slices spell the id with underscores
  std::error_code error;
  for (std::filesystem::directory_iterator entry(pod_logs_folder, error), end; entry != end; entry.increment(error)) {
    const std::string folder = entry->path().filename();
    const auto parts = split(folder, "_");
    if (parts.size() != 3 || !paths.contains("pod" + std::string(parts[2]))) continue;
    return Pod{printable(parts[1]), printable(parts[0])};
  }
  return std::nullopt;
}

void read_owner(int pid, Inspection& inspection) {
  const auto status = read_file(process_path(pid, "status"));
  if (const auto uid = status ? parse_keyed_number(*status, "Uid:") : std::nullopt) {
    inspection.uid = static_cast<int>(*uid);
  }
  // Through process 1, so that it is the host's folder inside a DaemonSet too.
  const auto cgroups = read_file(process_path(pid, "cgroup"));
  if (auto pod = cgroups ? find_pod(*cgroups, process_path(1, "root/var/log/pods")) : std::nullopt) {
    inspection.pod = std::move(pod->name);
    inspection.pod_namespace = std::move(pod->pod_namespace);
  }
}

}  // namespace threadfit
