#pragma once

#include <span>
#include <vector>

#include "probes/sampling/burst.hpp"

// The kernel stops a sampled thread's timer and starts it again at each context switch. That takes microseconds, and
// makes a job that does little else several times slower. So such a job is sampled for only a part of the time.
namespace threadfit {

// That part, for a job with so many switches in each second of its CPU time.
double duty_at(double switches_per_second);

// The same for each workload, from its threads' counters. It sleeps for a few milliseconds.
std::vector<double> measure_duties(std::span<const ProfileRequest> requests);

}  // namespace threadfit
