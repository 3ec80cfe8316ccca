#include "probes/machine/topology.hpp"

#include <fmt/format.h>
#include <hwloc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <optional>

#include "model/errors.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

// hwloc takes some settings only from the environment, which commands that we start must get back unchanged.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    set(value);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { set(before_ ? before_->c_str() : nullptr); }

 private:
  void set(const char* value) { value != nullptr ? setenv(name_, value, 1) : unsetenv(name_); }

  const char* name_;
  std::optional<std::string> before_;
};

int group_of(hwloc_topology_t topology, hwloc_obj_t cpu, hwloc_obj_type_t type, int otherwise) {
  const auto* group = hwloc_get_ancestor_obj_by_type(topology, type, cpu);
  return group != nullptr ? static_cast<int>(group->logical_index) : otherwise;
}

// Memory-only nodes share their CPUs with an ordinary node, which hwloc lists first at the deepest level.
int nearest_node(hwloc_obj_t object) {
  while (object != nullptr && object->memory_first_child == nullptr) object = object->parent;
  while (object != nullptr && object->type != HWLOC_OBJ_NUMANODE) object = object->memory_first_child;
  return object != nullptr ? static_cast<int>(object->os_index) : 0;
}

std::string kind_info(hwloc_topology_t topology, int kind, std::string_view name) {
  unsigned count = 0;
  hwloc_info_s* infos = nullptr;
  hwloc_cpukinds_get_info(topology, kind, nullptr, nullptr, &count, &infos, 0);
  for (const auto& info : std::span(infos, count)) {
    if (info.name == name) return info.value;
  }
  return {};
}

// hwloc also tells apart cores of one design that merely boost a little higher, which no job would notice.
bool is_stronger_design(hwloc_topology_t topology, int kind, int weaker) {
  const auto type = kind_info(topology, kind, "CoreType");
  if (!type.empty()) return type != kind_info(topology, weaker, "CoreType");
  return std::ranges::any_of(std::array{"LinuxCapacity", "FrequencyMaxMHz"}, [&](const char* measure) {
    const auto more = parse_number<int>(kind_info(topology, kind, measure));
    const auto less = parse_number<int>(kind_info(topology, weaker, measure));
    return more && less && *more >= 1.2 * *less;
  });
}

int kind_of(hwloc_topology_t topology, hwloc_obj_t cpu) {
  int designs = 0;
  for (int kind = hwloc_cpukinds_get_by_cpuset(topology, cpu->cpuset, 0); kind > 0; --kind) {
    designs += is_stronger_design(topology, kind, kind - 1) ? 1 : 0;
  }
  return designs;
}

std::vector<GpuAffinity> find_gpus(hwloc_topology_t topology) {
  constexpr int nvidia = 0x10de;
  constexpr int display_controller = 0x03;
  std::vector<GpuAffinity> gpus;
  for (hwloc_obj_t device = nullptr; (device = hwloc_get_next_pcidev(topology, device)) != nullptr;) {
    const auto& pci = device->attr->pcidev;
    if (pci.vendor_id != nvidia || pci.class_id >> 8 != display_controller) continue;
    GpuAffinity gpu{fmt::format("{:04x}:{:02x}:{:02x}.{:x}", pci.domain, pci.bus, pci.dev, pci.func)};
    const auto* near = hwloc_get_non_io_ancestor_obj(topology, device)->cpuset;
    for (int cpu = hwloc_bitmap_first(near); cpu >= 0; cpu = hwloc_bitmap_next(near, cpu)) gpu.cpus.insert(cpu);
    gpus.push_back(std::move(gpu));
  }
  std::ranges::sort(gpus, {}, &GpuAffinity::bus_id);
  return gpus;
}

Topology describe(hwloc_topology_t topology) {
  Topology described{.numa_nodes = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_NUMANODE), .gpus = find_gpus(topology)};
  for (hwloc_obj_t cpu = nullptr; (cpu = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PU, cpu)) != nullptr;) {
    const int package = group_of(topology, cpu, HWLOC_OBJ_PACKAGE, 0);
    described.cpus.push_back({.id = static_cast<int>(cpu->os_index),
                              .core = group_of(topology, cpu, HWLOC_OBJ_CORE, static_cast<int>(cpu->logical_index)),
                              .l3 = group_of(topology, cpu, HWLOC_OBJ_L3CACHE, package),
                              .node = nearest_node(cpu),
                              .package = package,
                              .kind = kind_of(topology, cpu)});
  }
  return described;
}

}  // namespace

Topology read_topology(const MachineSource& source) {
  const bool from_sysroot = !source.sysroot.empty() && source.topology_xml.empty();
  if (from_sysroot && !std::filesystem::is_directory(source.sysroot + "/sys/devices/system/cpu")) {
    throw InputError(fmt::format("{} is not a sysroot: it has no sys/devices/system/cpu", source.sysroot));
  }
  // hwloc's plugins are slow to load, and one of them tries to connect to X displays.
  const ScopedVariable plugins("HWLOC_PLUGINS_PATH", "");
  const ScopedVariable root("HWLOC_FSROOT", from_sysroot ? source.sysroot.c_str() : nullptr);
  const ScopedVariable components("HWLOC_COMPONENTS", from_sysroot ? "linux,stop" : nullptr);
  const ScopedVariable xml("HWLOC_XMLFILE", nullptr);
  const ScopedVariable synthetic("HWLOC_SYNTHETIC", nullptr);

  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) throw InspectionError("hwloc cannot start");
  const std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)> owner(topology, hwloc_topology_destroy);
  hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED | HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  // Each core's own caches take a dozen files to describe.
  hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
  hwloc_topology_set_type_filter(topology, HWLOC_OBJ_L3CACHE, HWLOC_TYPE_FILTER_KEEP_ALL);

  // Listing the PCI devices is slow, so it is left out where there is no driver for a GPU.
  if (from_sysroot || !source.topology_xml.empty() || std::filesystem::exists("/proc/driver/nvidia")) {
    hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  }

  if (!source.topology_xml.empty()) {
    if (hwloc_topology_set_xml(topology, source.topology_xml.c_str()) != 0 || hwloc_topology_load(topology) != 0) {
      throw InputError(
          fmt::format("cannot read {} as an hwloc topology (make one with `lstopo FILE.xml`)", source.topology_xml));
    }
  } else if (hwloc_topology_load(topology) != 0) {
    throw InspectionError("hwloc cannot read the CPU topology");
  }
  return describe(topology);
}

}  // namespace threadfit
