// brief MODE COUNT spends its time in tasks that are too short or too many for a clock of 1 ms. It prints
// in microseconds what the tasks measured in handle, and what the kernel charged it and its children. The modes:
//   threads    a thread for each request, which works for 0.6 ms
//   deep       the same, under 20 KB of stack
//   deeper     the same, under 100 KB, which is more than the kernel copies
//   crowd      that many threads at once, which end together
//   forks      a process for each request
//   execs      the same, which starts this program anew
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "timed.h"

static _Atomic long long *handled;
static pthread_barrier_t gate;

REAL void handle(void) {
  long long start = thread_ns(), now;
  do {
    for (int i = 0; i < 150000; i++) __asm__ volatile("" : "+r"(i));
  } while ((now = thread_ns()) < start + 550000);
  *handled += now - start;
}

REAL void *request(void *unused) {
  handle();
  return unused;
}

REAL void *deep_request(void *unused) {
  char buffer[20 << 10];
  memset(buffer, 1, sizeof buffer);
  __asm__ volatile("" : : "r"(buffer) : "memory");
  handle();
  __asm__ volatile("" : : "r"(buffer) : "memory");
  return unused;
}

REAL void *deeper_request(void *unused) {
  char buffer[100 << 10];
  memset(buffer, 1, sizeof buffer);
  __asm__ volatile("" : : "r"(buffer) : "memory");
  handle();
  __asm__ volatile("" : : "r"(buffer) : "memory");
  return unused;
}

REAL void *member(void *unused) {
  handle();
  pthread_barrier_wait(&gate);
  return unused;
}

static pthread_t start(void *(*body)(void *)) {
  pthread_t thread;
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 256 << 10);
  if (pthread_create(&thread, &small, body, NULL)) errx(1, "pthread_create");
  return thread;
}

static long long charged_us(int who) {
  struct rusage u;
  getrusage(who, &u);
  return (u.ru_utime.tv_sec + u.ru_stime.tv_sec) * 1000000LL + u.ru_utime.tv_usec + u.ru_stime.tv_usec;
}

int main(int argc, char **argv) {
  enum { SHARED = 100 };
  int child = argc == 1;
  if (!child && (dup2(memfd_create("handled", 0), SHARED) < 0 || ftruncate(SHARED, sizeof *handled))) err(1, "memfd");
  if ((handled = mmap(NULL, sizeof *handled, PROT_READ | PROT_WRITE, MAP_SHARED, SHARED, 0)) == MAP_FAILED) err(1, "mmap");
  if (child) return *handled += 0, request(NULL), 0;

  const char *mode = argv[1];
  int count = atoi(argv[2]), status;
  pthread_t *crowd = calloc(count, sizeof *crowd);
  pthread_barrier_init(&gate, NULL, count);
  for (int i = 0; i < count; i++) {
    if (!strcmp(mode, "threads")) pthread_join(start(request), NULL);
    else if (!strcmp(mode, "deep")) pthread_join(start(deep_request), NULL);
    else if (!strcmp(mode, "deeper")) pthread_join(start(deeper_request), NULL);
    else if (!strcmp(mode, "crowd")) crowd[i] = start(member);
    else if (fork() == 0) {
      if (!strcmp(mode, "execs")) execl("/proc/self/exe", argv[0], NULL), _exit(1);
      *handled += 0;  // takes the page fault outside handle
      request(NULL);
      _exit(0);
    } else if (wait(&status) < 0 || status) errx(1, "a child failed");
  }
  for (int i = 0; i < count && crowd[i]; i++) pthread_join(crowd[i], NULL);
  printf("handle %lld\ncpu %lld\n", *handled / 1000, charged_us(RUSAGE_SELF) + charged_us(RUSAGE_CHILDREN));
  return 0;
}
