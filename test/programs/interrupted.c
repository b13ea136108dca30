// Works, prints "ready" and waits for a signal. With an argument it catches SIGINT and SIGTERM,
// works some more, and prints how many of each arrived.
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "spin.h"

static volatile sig_atomic_t caught[NSIG];

static void count(int number) { caught[number]++; }

REAL void before_signal(void) { spin(100); }

REAL void after_signal(void) { spin(100); }

int main(int argc, char **argv) {
  if (argc > 1) {
    signal(SIGINT, count);
    signal(SIGTERM, count);
  }
  before_signal();
  puts("ready");
  fflush(stdout);
  alarm(60);
  while (!caught[SIGINT] && !caught[SIGTERM]) usleep(1000);
  after_signal();
  printf("SIGINT %d, SIGTERM %d\n", caught[SIGINT], caught[SIGTERM]);
  return 0;
}
