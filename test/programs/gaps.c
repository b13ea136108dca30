// gaps MS reads the clock for MS under 16 KiB of stack, and prints the share of that time which
// went missing between two reads: what interrupts, and so a profiler, took from the thread.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "spin.h"

// Shorter gaps are the loop itself. Longer ones are another task's turn on this CPU.
enum { MIN_GAP_NS = 500, MAX_GAP_NS = 500000 };

INLINED long long wall_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

REAL double missing_share(int ms) {
  long long ran = 0, missing = 0;
  for (long long last = wall_ns(), now; ran < ms * 1000000LL; last = now) {
    long long gap = (now = wall_ns()) - last;
    if (gap > MAX_GAP_NS) continue;
    ran += gap;
    if (gap >= MIN_GAP_NS) missing += gap;
  }
  return (double)missing / ran;
}

REAL double under_frames(int count, int ms) {
  char frame[1000];
  memset(frame, count, sizeof frame);
  double share = count > 1 ? under_frames(count - 1, ms) : missing_share(ms);
  __asm__ volatile("" : : "r"(frame) : "memory");
  return share;
}

int main(int argc, char **argv) {
  missing_share(50);  // lets the profiler finish starting
  printf("%.6f\n", under_frames(16, atoi(argv[1])));
  return 0;
}
