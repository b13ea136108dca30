// Runs two threads, of which one renames itself. With an argument, the main thread exits before they work.
#define _GNU_SOURCE
#include <pthread.h>

#include "spin.h"

static pthread_t main_thread;

REAL void *first(void *outlive_main) {
  if (outlive_main) pthread_join(main_thread, NULL);
  spin(200);
  return NULL;
}

REAL void *second(void *unused) {
  pthread_setname_np(pthread_self(), "early name");
  spin(50);
  pthread_setname_np(pthread_self(), "café crew");
  spin(50);
  return unused;
}

REAL void before_threads(void) { spin(100); }

int main(int argc, char **argv) {
  pthread_t a, b;
  main_thread = pthread_self();
  before_threads();
  if (pthread_create(&a, NULL, first, argv[1]) || pthread_create(&b, NULL, second, NULL)) return 1;
  if (argc > 1) pthread_exit(NULL);
  return pthread_join(a, NULL) || pthread_join(b, NULL);
}
