// measure FILE PROGRAM ARG... runs a program, and writes to FILE when it started and ended and the CPU time
// that it and its children took, in nanoseconds, and the peak memory of the largest of them, in KiB.
// A child inherits its parent's peak, so a parent as large as a Go program cannot measure that itself.
#include <err.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long long now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static long long ns(struct timeval t) { return t.tv_sec * 1000000000LL + t.tv_usec * 1000LL; }

int main(int argc, char **argv) {
  long long start = now_ns();
  if (fork() == 0) {
    execvp(argv[2], argv + 2);
    err(127, "%s", argv[2]);
  }
  int status;
  struct rusage usage;
  if (wait3(&status, 0, &usage) < 0) err(1, "wait");
  long long end = now_ns();

  FILE *out = fopen(argv[1], "w");
  if (!out) err(1, "%s", argv[1]);
  fprintf(out, "%lld %lld %lld %ld\n", start, end, ns(usage.ru_utime) + ns(usage.ru_stime), usage.ru_maxrss);
  return fclose(out) || status != 0;
}
