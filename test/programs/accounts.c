// accounts WORKLOAD [NUMBER] spends time in known places, and prints "NAME MILLISECONDS" for each as it measured it.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "spin.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static int ends[2];
static char buffer[1 << 16];

static double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static void print_cpu(void) {
  struct timespec used;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  printf("cpu %ld\n", used.tv_sec * 1000 + used.tv_nsec / 1000000);
}

REAL void on_lock(void) { pthread_mutex_lock(&lock); }
REAL void on_pipe(void) { read(ends[0], buffer, 1); }
REAL void on_sleep(void) { usleep(300000); }
REAL void on_epoll(void) { epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, 1200) == 0 ?: (abort(), 0); }
REAL void on_naps(void) { for (int i = 0; i < 20; i++) usleep(20000); }

static void *releaser(void *unused) {
  pthread_mutex_lock(&lock);
  pthread_barrier_wait(&barrier);
  usleep(300000);
  pthread_mutex_unlock(&lock);
  usleep(400000);
  write(ends[1], "", 1);
  return unused;
}

REAL void *idle(void *unused) {
  pause();
  return unused;
}

REAL void *worker(void *unused) {
  pthread_barrier_wait(&barrier);
  spin(1);
  return unused;
}

static pthread_t start(void *(*run)(void *)) {
  pthread_t thread;
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 17);
  if (pthread_create(&thread, &small, run, NULL)) abort();
  return thread;
}

#define TIMED(wait) (began = now_ms(), wait(), printf("%s %.0f\n", #wait, now_ms() - began))

// Among so many idle threads.
static void waits(int crowd) {
  double began;
  while (crowd--) start(idle);
  pipe(ends);
  pthread_barrier_init(&barrier, NULL, 2);
  start(releaser);
  pthread_barrier_wait(&barrier);
  TIMED(on_lock), TIMED(on_pipe), TIMED(on_sleep), TIMED(on_epoll), TIMED(on_naps);
}

REAL void in_kernel(int fd) {
  for (long long end = thread_ns() + 300000000; thread_ns() < end;) read(fd, buffer, sizeof buffer);
}
REAL void in_user(void) { spin(300); }

REAL void bottom(void) { spin(40); }
REAL void descend(int depth) {
  char frame[8000];
  __asm__ volatile("" : : "r"(frame) : "memory");
  depth ? descend(depth - 1) : bottom();
}
REAL void left(void) { descend(950); }
REAL void right(void) { descend(950), descend(950); }
REAL void handler(int sig) { spin(150); }
REAL void raiser(void) { raise(SIGUSR1); }

static void stacks(void) {
  for (int i = 0; i < 8; i++) left(), right();
  sigaltstack(&(stack_t){.ss_sp = buffer, .ss_size = sizeof buffer}, NULL);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
  raiser();
}

static void crowd(int count) {
  pthread_t threads[count];
  pthread_barrier_init(&barrier, NULL, count);
  for (int i = 0; i < count; i++) threads[i] = start(worker);
  for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
  print_cpu();
}

// Prints what the parent, a profiler, spends on watching idle threads for two seconds.
static void idlers(int count) {
  clockid_t parent;
  struct timespec before, after;
  while (count--) start(idle);
  clock_getcpuclockid(getppid(), &parent);
  sleep(1);
  clock_gettime(parent, &before);
  sleep(2);
  clock_gettime(parent, &after);
  printf("parent %.2f\n", (after.tv_sec - before.tv_sec) * 1e3 + (after.tv_nsec - before.tv_nsec) / 1e6);
}

int main(int argc, char **argv) {
  int number = argc > 2 ? atoi(argv[2]) : 0;
  if (!strcmp(argv[1], "waits")) waits(number);
  else if (!strcmp(argv[1], "kernel")) in_kernel(open("/dev/zero", O_RDONLY)), in_user(), print_cpu();
  else if (!strcmp(argv[1], "stacks")) stacks();
  else if (!strcmp(argv[1], "crowd")) crowd(number);
  else if (!strcmp(argv[1], "idlers")) idlers(number);
  else return 2;
  return 0;
}
