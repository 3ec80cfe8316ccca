#include "daemon/sandbox/seccomp_filter.hpp"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <memory>

#include "model/errors.hpp"
#include "probes/file.hpp"

namespace threadfit {
namespace {

// clang-format off
constexpr int allowed_calls[] = {
    // Files
    SYS_read, SYS_pread64, SYS_readv, SYS_close, SYS_lseek, SYS_getdents64, SYS_newfstatat, SYS_fstat,
    SYS_statx, SYS_statfs, SYS_fstatfs, SYS_readlinkat, SYS_faccessat, SYS_faccessat2, SYS_fcntl, SYS_dup, SYS_dup3,
    SYS_getcwd, SYS_memfd_create,
    // The log, the publisher and the service manager, on descriptors that are open already
    SYS_write, SYS_writev, SYS_recvfrom, SYS_shutdown, SYS_wait4,
    // Probes
    SYS_perf_event_open, SYS_bpf, SYS_process_vm_readv, SYS_sched_getaffinity, SYS_sched_setaffinity, SYS_getcpu,
    SYS_get_mempolicy, SYS_sysinfo, SYS_uname, SYS_getrusage, SYS_pidfd_open, SYS_epoll_create1, SYS_epoll_ctl,
    SYS_epoll_pwait,
    // Memory
    SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise,
    // Threads, time and signals
    SYS_futex, SYS_set_robust_list, SYS_rseq, SYS_sched_yield, SYS_exit, SYS_exit_group, SYS_ppoll, SYS_nanosleep,
    SYS_clock_nanosleep, SYS_clock_gettime, SYS_clock_getres, SYS_gettimeofday, SYS_restart_syscall, SYS_sigaltstack,
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigtimedwait, SYS_eventfd2,
    // Itself
    SYS_getpid, SYS_getppid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_capget, SYS_prctl,
    SYS_prlimit64, SYS_getrandom,
#ifdef SYS_open  // older spellings, which arm64 never had
    SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_poll, SYS_dup2, SYS_time, SYS_getdents,
#endif
};
// clang-format on

// Libraries take ENOSYS as a reason to try an older call, as glibc does with clone3.
constexpr std::uint32_t refuse = SCMP_ACT_ERRNO(ENOSYS);

// libseccomp returns a negated errno.
void check(int result) {
  if (result < 0) throw InspectionError("cannot filter the sampler's system calls: " + error_text(-result));
}

}  // namespace

void filter_system_calls() {
  const std::unique_ptr<void, decltype(&seccomp_release)> filter(seccomp_init(refuse), seccomp_release);
  check(filter ? 0 : -ENOMEM);
  // Calls through another ABI, such as 32-bit x86, are refused too, where the default would kill the thread.
  check(seccomp_attr_set(filter.get(), SCMP_FLTATR_ACT_BADARCH, refuse));
  check(seccomp_attr_set(filter.get(), SCMP_FLTATR_API_SYSRAWRC, 1));  // report the kernel's own errors
  for (const int call : allowed_calls) check(seccomp_rule_add(filter.get(), SCMP_ACT_ALLOW, call, 0));

  // Allows a call only if (argument & mask) == value. Arguments count from 0.
  const auto allow_if = [&](int call, unsigned argument, std::uint32_t mask, std::uint32_t value) {
    const scmp_arg_cmp condition{argument, SCMP_CMP_MASKED_EQ, mask, value};
    check(seccomp_rule_add_array(filter.get(), SCMP_ACT_ALLOW, call, 1, &condition));
  };
  // No file can be made, emptied or opened just to write. O_RDWR must pass, as that is how NVML opens its devices.
  constexpr std::uint32_t writing = O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | (O_TMPFILE & ~O_DIRECTORY);
  allow_if(SYS_openat, 2, writing, 0);
#ifdef SYS_open
  allow_if(SYS_open, 1, writing, 0);
#endif
  constexpr std::uint32_t namespaces = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWNET;
  allow_if(SYS_clone, 0, CLONE_THREAD | namespaces, CLONE_THREAD);
  allow_if(SYS_sendto, 5, ~0U, 0);         // with no address
  allow_if(SYS_tgkill, 0, ~0U, getpid());  // for abort()
  allow_if(SYS_move_pages, 3, ~0U, 0);     // with no target nodes, it only asks where pages are
  // Most of what CAP_SYS_ADMIN unlocks is an ioctl. These two families are perf's and NVIDIA's.
  for (const char family : {'$', 'F'}) {
    allow_if(SYS_ioctl, 1, _IOC_TYPEMASK << _IOC_TYPESHIFT, family << _IOC_TYPESHIFT);
  }
  allow_if(SYS_ioctl, 1, ~0U, NS_GET_OWNER_UID);  // who made a user namespace
  check(seccomp_load(filter.get()));              // also sets no_new_privs
}

}  // namespace threadfit
