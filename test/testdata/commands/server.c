// Has the thread, the interval and the page faults that the commands ask about. With an argument, it crashes.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "skink.h"
#include "spin.h"

REAL void touch(void) {
  for (int i = 0; i < 32 << 20; i += 4096) {
    static volatile char memory[32 << 20];
    memory[i] = 1;
  }
}

REAL void handle(void) {
  SKINK_INTERVAL("Network", "request", "/");
  spin(150);
}

REAL void *worker(void *unused) {
  pthread_setname_np(pthread_self(), "worker");
  handle();
  for (int i = 0; i < 3; i++) usleep(100000);
  return unused;
}

REAL void crash(void) { *(volatile int *)0 = 1; }

int main(int argc, char **argv) {
  if (argc > 1) crash();
  touch();
  pthread_t thread;
  pthread_create(&thread, NULL, worker, NULL);
  pthread_join(thread, NULL);
}
