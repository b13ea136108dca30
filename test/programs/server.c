// server MODE is a process to attach to. It prints "ready" once it has its threads, and then each
// line on its input sets it to work once. It ends with its input.
//
//   family   an old thread, an old child, a new thread and a new child work for 200 ms each
//   headless the main thread has exited, and the one that is left works for 200 ms
//   churn    threads keep starting from the first line to the second, and then work for 5 ms each
//   steps    each line runs the next of step_1, step_2 and step_3 for 200 ms
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static int gate[2];

// Under Yama, only an ancestor may trace a process that does not say otherwise.
static void welcome_tracers(void) { prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); }

static void say(const char *text) { puts(text), fflush(stdout); }
static int next_line(void) { return fgets((char[16]){0}, 16, stdin) != NULL; }

// Returns once every holder of the gate has closed it.
static void await_gate(void) {
  if (read(gate[0], &(char){0}, 1)) abort();
}

static pthread_t start(void *(*run)(void *)) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, run, NULL)) abort();
  return thread;
}

REAL void *old_thread(void *unused) { return await_gate(), spin(200), unused; }
REAL void *new_thread(void *unused) { return spin(200), unused; }
REAL void old_child(void) { welcome_tracers(), close(gate[1]), await_gate(), spin(200), _exit(0); }
REAL void new_child(void) { spin(200), _exit(0); }

static void family(void) {
  if (fork() == 0) old_child();
  pthread_t old = start(old_thread);
  pthread_setname_np(old, "old hand");
  say("ready");
  next_line();
  close(gate[1]);
  if (fork() == 0) new_child();
  pthread_join(start(new_thread), NULL);
  pthread_join(old, NULL);
  while (wait(NULL) > 0) {}
}

static pthread_t main_thread;

REAL void *survivor(void *unused) {
  pthread_join(main_thread, NULL);
  say("ready");
  next_line();
  spin(200);
  exit(0);
}

static _Atomic int enough, workers;

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

// One at a time, or hundreds of them would keep the profiler from a CPU.
REAL void *worker(void *unused) {
  await_gate();
  pthread_mutex_lock(&turn);
  spin(5);
  pthread_mutex_unlock(&turn);
  return unused;
}

REAL void *spawner(void *unused) {
  static pthread_t threads[300];
  while (!enough && workers < 300) {
    threads[workers++] = start(worker);
    usleep(500);
  }
  await_gate();
  for (int i = 0; i < workers; i++) pthread_join(threads[i], NULL);
  return unused;
}

// The first line starts the threads coming, so that they come while skink attaches.
static void churn(void) {
  say("ready");
  next_line();
  pthread_t thread = start(spawner);
  next_line();
  enough = 1;
  close(gate[1]);
  pthread_join(thread, NULL);
  printf("workers %d\n", workers);
}

REAL void step_1(void) { spin(200); }
REAL void step_2(void) { spin(200); }
REAL void step_3(void) { spin(200); }

static void steps(void) {
  void (*step[])(void) = {step_1, step_2, step_3};
  say("ready");
  for (int i = 0; next_line(); i++) {
    step[i % 3]();
    say("done");
  }
}

int main(int argc, char **argv) {
  if (argc != 2 || pipe(gate)) return 2;
  welcome_tracers();
  if (!strcmp(argv[1], "family")) family();
  if (!strcmp(argv[1], "churn")) churn();
  if (!strcmp(argv[1], "steps")) steps();
  if (!strcmp(argv[1], "headless")) {
    main_thread = pthread_self();
    start(survivor);
    pthread_exit(NULL);
  }
  return 0;
}
