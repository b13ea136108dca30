// naps THREADS MS sleeps for MS in each thread, from callers that take turns at random. For each
// caller it prints the milliseconds spent off a CPU, and how many of those were spent waiting for one.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "timed.h"

INLINED void nap(int us) {
  if (usleep(us)) err(1, "usleep");
}

REAL void short_often(void) { nap(200); }
REAL void short_seldom(void) { nap(200); }
REAL void medium(void) { nap(2000); }
REAL void lengthy(void) { nap(20000); }

static struct kind {
  const char *name;
  void (*nap)(void);
  int odds;  // in a thousand
  _Atomic long long waited, queued;
} kinds[] = {{"short_often", short_often, 580}, {"short_seldom", short_seldom, 385}, {"medium", medium, 30}, {"lengthy", lengthy, 5}};

static long long length;

static long long queued_ns(int schedstat) {
  char text[100] = "", *second;
  if (pread(schedstat, text, sizeof text - 1, 0) <= 0) err(1, "schedstat");
  strtoll(text, &second, 10);
  return atoll(second);
}

REAL void *napper(void *number) {
  unsigned seed = (long)number;
  int schedstat = open("/proc/thread-self/schedstat", O_RDONLY);
  for (long long end = wall_ns() + length; wall_ns() < end;) {
    struct kind *kind = kinds;
    for (int draw = rand_r(&seed) % 1000; draw >= kind->odds; kind++) draw -= kind->odds;
    long long queued = queued_ns(schedstat), ran = thread_ns(), start = wall_ns();
    kind->nap();
    kind->waited += wall_ns() - start - (thread_ns() - ran);
    kind->queued += queued_ns(schedstat) - queued;
  }
  return NULL;
}

int main(int argc, char **argv) {
  pthread_t threads[1000];
  length = atoi(argv[2]) * MS;
  for (long i = 0; i < atoi(argv[1]); i++)
    if (pthread_create(&threads[i], NULL, napper, (void *)i)) errx(1, "pthread_create");
  for (int i = 0; i < atoi(argv[1]); i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < 4; i++) printf("%s %lld\n%s_queued %lld\n", kinds[i].name, kinds[i].waited / MS, kinds[i].name, kinds[i].queued / MS);
  return 0;
}
