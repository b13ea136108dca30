// turnover SECONDS starts one short-lived process after another, each on stacks that none before it had.
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static void descend(int depth, unsigned path);
REAL void left(int depth, unsigned path) { descend(depth, path); }
REAL void right(int depth, unsigned path) { descend(depth, path); }

REAL static void descend(int depth, unsigned path) {
  if (depth == 0) spin(1);
  else (path & 1 ? left : right)(depth - 1, path >> 1);
}

int main(int argc, char **argv) {
  struct timespec start, now;
  clock_gettime(CLOCK_MONOTONIC, &start);
  do {
    unsigned seed = random();
    if (fork() == 0) {
      for (int i = 0; i < 5; i++) descend(30, rand_r(&seed));
      _exit(0);
    }
    wait(NULL);
    clock_gettime(CLOCK_MONOTONIC, &now);
  } while (now.tv_sec - start.tv_sec + (now.tv_nsec - start.tv_nsec) / 1e9 < atof(argv[1]));
  return 0;
}
