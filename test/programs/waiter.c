// waiter MODE waits in known ways, and prints the milliseconds that it measured under each name.
// It fails if a call does, or returns early. The modes:
//   long N  a lock, a pipe, a sleep, epoll_wait and a 1 MB write, each in a thread of its own, among N idle ones
//   short   many sleeps of 0.2 ms from two callers, three from one for each from the other
//   queue   two threads spin on one CPU
//   kernel  half of the CPU time is in system calls
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include "timed.h"

enum { ROUNDS = 6, WAIT_MS = 100, LARGE = 1 << 20 };

static pthread_mutex_t locks[ROUNDS];
static int small_pipe[2], large_pipe[2], poller;
static char sent[LARGE], received[LARGE];

REAL void on_lock(int round) {
  if (pthread_mutex_lock(&locks[round])) errx(1, "lock");
}

REAL void on_pipe(int round) {
  char byte;
  if (read(small_pipe[0], &byte, 1) != 1) err(1, "read");
}

REAL void on_write(int round) {
  if (write(large_pipe[1], sent, LARGE) != LARGE) err(1, "a write was cut short");
}

REAL void on_sleep(int round) {
  if (usleep(WAIT_MS * 1000)) err(1, "usleep");
}

REAL void on_epoll(int round) {
  struct epoll_event ready;
  if (epoll_wait(poller, &ready, 1, WAIT_MS)) err(1, "epoll_wait");
}

struct kind {
  const char *name;
  void (*wait)(int);
  int timed;
};

// How long the thread has waited for a CPU in its life.
static long long queued_ns(void) {
  long long queued;
  FILE *file = fopen("/proc/thread-self/schedstat", "r");
  if (!file || fscanf(file, "%*s %lld", &queued) != 1) err(1, "schedstat");
  fclose(file);
  return queued;
}

REAL void *repeat(void *argument) {
  struct kind *kind = argument;
  long long waited = 0, queued = 0, shortest = 1LL << 62;
  for (int round = 0; round < ROUNDS; round++) {
    spin(2);
    queued -= queued_ns();
    long long start = wall_ns(), ran = thread_ns();
    kind->wait(round);
    long long took = wall_ns() - start;
    waited += took - (thread_ns() - ran);
    queued += queued_ns();
    if (took < shortest) shortest = took;
  }
  // A busy machine delays some of the rounds; a time-out that started again would delay all.
  if (kind->timed && (shortest < WAIT_MS * MS || shortest > WAIT_MS * MS * 6 / 5)) errx(1, "%s took %lld ns", kind->name, shortest);
  printf("%s %lld\n", kind->name, waited / MS);
  printf("%s_queued %lld\n%s_all_queued %lld\n", kind->name, queued / MS, kind->name, queued_ns() / MS);
  return NULL;
}

static void *idle(void *unused) {
  pause();
  return unused;
}

static void long_waits(int crowd) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 256 << 10);
  for (pthread_t thread; crowd > 0; crowd--)
    if (pthread_create(&thread, &small, idle, NULL)) errx(1, "pthread_create");
  struct kind kinds[] = {{"on_lock", on_lock}, {"on_pipe", on_pipe}, {"on_write", on_write}, {"on_sleep", on_sleep, 1}, {"on_epoll", on_epoll, 1}};
  enum { KINDS = sizeof kinds / sizeof *kinds };
  if (pipe(small_pipe) || pipe(large_pipe) || (poller = epoll_create1(0)) < 0) err(1, "pipe");
  for (int i = 0; i < ROUNDS; i++) pthread_mutex_lock(&locks[i]);
  pthread_t threads[KINDS];
  for (int i = 0; i < KINDS; i++) pthread_create(&threads[i], NULL, repeat, &kinds[i]);
  for (int round = 0; round < ROUNDS; round++) {
    usleep(2 * WAIT_MS * 1000);
    pthread_mutex_unlock(&locks[round]);
    if (write(small_pipe[1], "", 1) != 1) err(1, "write");
    for (long left = LARGE; left > 0;) left -= read(large_pipe[0], received, left);
  }
  for (int i = 0; i < KINDS; i++) pthread_join(threads[i], NULL);
}

REAL void often(void) { usleep(200); }
REAL void seldom(void) { usleep(200); }

static void short_waits(void) {
  long long start = wall_ns();
  unsigned seed = 1;
  while (wall_ns() - start < 1000 * MS) {
    seed = seed * 1103515245 + 12345;
    (seed >> 30 ? often : seldom)();
  }
  printf("waited %lld\n", (wall_ns() - start - thread_ns()) / MS);
}

REAL void *contend(void *waited) {
  long long start = wall_ns();
  spin(400);
  *(long long *)waited = wall_ns() - start - thread_ns();
  return NULL;
}

static void queue(void) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  if (sched_setaffinity(0, sizeof one, &one)) err(1, "sched_setaffinity");
  pthread_t threads[2];
  long long waited[2];
  for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, contend, &waited[i]);
  for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
  printf("queued %lld\n", (waited[0] + waited[1]) / MS);
}

static void kernel(void) {
  long long user = 0;
  for (int i = 0; i < 100; i++) {
    in_kernel(3 + i % 5);
    user -= thread_ns();
    in_user(3 + i % 5);
    user += thread_ns();
  }
  struct rusage u;
  getrusage(RUSAGE_SELF, &u);
  printf("in_user %lld\ncpu %ld\n", user / MS, (u.ru_utime.tv_sec + u.ru_stime.tv_sec) * 1000 + (u.ru_utime.tv_usec + u.ru_stime.tv_usec) / 1000);
}

int main(int argc, char **argv) {
  if (!strcmp(argv[1], "long")) long_waits(argc > 2 ? atoi(argv[2]) : 0);
  else if (!strcmp(argv[1], "short")) short_waits();
  else if (!strcmp(argv[1], "queue")) queue();
  else kernel();
  return 0;
}
