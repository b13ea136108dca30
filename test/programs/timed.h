// Work of a known kind, and the wall clock.
#pragma once
#include <err.h>
#include <fcntl.h>
#include <unistd.h>

#include "spin.h"

#define MS 1000000LL

INLINED long long wall_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

REAL void in_user(int ms) { spin(ms); }

REAL void in_kernel(int ms) {
  static char buffer[64 << 10];
  static int random;
  if (!random) random = open("/dev/urandom", O_RDONLY);
  for (long long end = thread_ns() + ms * MS; thread_ns() < end;)
    if (read(random, buffer, sizeof buffer) < 0) err(1, "read");
}
