#pragma once

namespace threadfit {

// Lets go of the pages of code and constants that this process has touched. Most served only to start up, as PAPI's
// tables and the BPF loader do. Those that are still needed come back from the page cache.
void release_start_up_pages();

}  // namespace threadfit
