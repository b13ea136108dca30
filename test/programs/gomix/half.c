#include <pthread.h>
#include <signal.h>
#include <time.h>

#include "_cgo_export.h"

static volatile unsigned long sink;

__attribute__((noinline)) void in_c(int rounds) {
  unsigned long x = sink;
  for (int i = 0; i < rounds; i++) x = x * x + 1;
  sink = x;
}

__attribute__((noinline)) void call_back(int depth, int rounds) {
  // An array of this kind makes the frame depend on the frame pointer, which Go must hand back.
  volatile char room[depth + 1];
  room[0] = 0;
  calledBack(depth, rounds);
  sink += room[0];
}

static void *c_thread(void *rounds) {
  call_back(0, *(int *)rounds);
  return 0;
}

void on_c_thread(int rounds) {
  pthread_t thread;
  if (pthread_create(&thread, 0, c_thread, &rounds) == 0) pthread_join(thread, 0);
}

void leave_abort_alone(void) { signal(SIGABRT, SIG_DFL); }

long cpu_milliseconds(void) { return clock() / (CLOCKS_PER_SEC / 1000); }
