// Included ahead of every C++ file where glibc is older than 2.32, as on RHEL 8 and in the portable program. It
// supplies the newer names that threadfit uses.
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

#ifndef SYS_faccessat2
#define SYS_faccessat2 439  // the same on every architecture
#endif

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434  // likewise
#endif

#ifndef CLONE_NEWCGROUP
#define CLONE_NEWCGROUP 0x02000000
#endif

#if !__GLIBC_PREREQ(2, 28)
#include <linux/memfd.h>

#define SYS_bpf __NR_bpf
#define SYS_getrandom __NR_getrandom
#define SYS_memfd_create __NR_memfd_create
#define SYS_statx __NR_statx
#endif

#ifndef SYS_rseq
#define SYS_rseq __NR_rseq
#endif

#if !__GLIBC_PREREQ(2, 27)
inline int memfd_create(const char* name, unsigned flags) {
  return static_cast<int>(syscall(SYS_memfd_create, name, flags));
}
#endif

#if !__GLIBC_PREREQ(2, 30)
inline pid_t gettid() {
  return static_cast<pid_t>(syscall(SYS_gettid));
}

inline ssize_t getdents64(int directory, void* entries, size_t size) {
  return syscall(SYS_getdents64, directory, entries, size);
}

// Without this call, libstdc++ times a condition variable by the wall clock, and a step of that clock stretches a wait.
// So use it where the running glibc has it.
#define _GLIBCXX_USE_PTHREAD_COND_CLOCKWAIT 1
inline int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                                  const timespec* end) {
  static auto* const newer =
      reinterpret_cast<decltype(&pthread_cond_clockwait)>(dlsym(RTLD_DEFAULT, "pthread_cond_clockwait"));
  if (newer != nullptr) return newer(condition, mutex, clock, end);
  timespec now{};
  timespec wall{};
  clock_gettime(clock, &now);
  clock_gettime(CLOCK_REALTIME, &wall);
  constexpr long second_ns = 1'000'000'000;
  const long ns = wall.tv_nsec + end->tv_nsec - now.tv_nsec + second_ns;  // a second is borrowed, to keep it positive
  const timespec wall_end{wall.tv_sec + (end->tv_sec - now.tv_sec) - 1 + ns / second_ns, ns % second_ns};
  return pthread_cond_timedwait(condition, mutex, &wall_end);
}
#endif
