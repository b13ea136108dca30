// abyss MODE KB MS works for MS under KB of stack. The modes:
//   turns   first and second take turns above the same frames, each with a leaf of its own
//   signal  a handler on an alternate stack does the work
//   calls   the work is short waits that a stop could spoil; it fails if one is
//   kernel  half of the work is in the kernel
// It prints how often the thread gave up its CPU, as a stop makes it do, and the milliseconds that it ran.
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "timed.h"

enum { FRAME = 256, TURN_MS = 20 };
static int frames, ms;
static const char *mode;

REAL void descend(int depth, void (*bottom)(void)) {
  char frame[FRAME - 32];
  __asm__ volatile("" : : "r"(frame) : "memory");
  if (depth > 1) descend(depth - 1, bottom);
  else bottom();
  __asm__ volatile("" : : "r"(frame) : "memory");
}

REAL void for_first(void) { spin(3 * TURN_MS); }
REAL void for_second(void) { spin(TURN_MS); }
REAL void first(void) { descend(frames, for_first); }
REAL void second(void) { descend(frames, for_second); }

REAL void in_handler(void) { spin(ms); }
REAL void handler(int number) { in_handler(); }
REAL void interrupted(void) { raise(SIGUSR1); }

REAL void make_calls(void) {
  int poller = epoll_create1(0);
  struct epoll_event ready;
  sigset_t none;
  sigemptyset(&none);
  for (long long end = thread_ns() + ms * MS; thread_ns() < end;) {
    spin(1);
    long long start = wall_ns();
    if (epoll_wait(poller, &ready, 1, 1) != 0) err(1, "epoll_wait");
    if (wall_ns() - start < MS) errx(1, "epoll_wait returned early");
    spin(1);
    if (sigtimedwait(&none, NULL, &(struct timespec){0, 50000}) != -1 || errno != EAGAIN) err(1, "sigtimedwait");
    if (usleep(50)) err(1, "usleep");
  }
}

REAL void half_in_kernel(void) {
  for (int i = 0; i < ms / 6; i++) in_kernel(3), in_user(3);
}

static void *work(void *unused) {
  if (!strcmp(mode, "turns")) {
    for (int i = 0; i < ms / (4 * TURN_MS); i++) first(), second();
  } else if (!strcmp(mode, "signal")) {
    stack_t other = {.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
    if (sigaltstack(&other, NULL) || sigaction(SIGUSR1, &action, NULL)) err(1, "sigaltstack");
    descend(frames, interrupted);
    free(other.ss_sp);
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
  } else {
    descend(frames, strcmp(mode, "calls") ? half_in_kernel : make_calls);
  }
  struct rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  printf("switches %ld\nran %lld\n", usage.ru_nvcsw, thread_ns() / MS);
  return NULL;
}

int main(int argc, char **argv) {
  mode = argv[1], frames = atoi(argv[2]) * 1024 / FRAME, ms = atoi(argv[3]);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 2 * frames * FRAME + (1 << 20));
  pthread_t thread;
  return pthread_create(&thread, &attributes, work, NULL) || pthread_join(thread, NULL);
}
