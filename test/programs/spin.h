// Spends a known amount of the thread's own CPU time, however busy the machine is.
#pragma once
#include <time.h>

// A function that keeps its name and its frame at any optimisation level.
#define REAL __attribute__((noipa))
#define INLINED static inline __attribute__((always_inline))

INLINED long long thread_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

#ifndef SPIN_STEP
#define SPIN_STEP 400000
#endif

// Reading this clock is a system call, so it is read seldom enough for the kernel's share not to count.
INLINED void spin(int ms) {
  long long end = thread_ns() + ms * 1000000LL;
  do {
    for (int i = 0; i < SPIN_STEP; i++) __asm__ volatile("" : "+r"(i));
  } while (thread_ns() < end);
}
