// requests N serves that many requests in each of two threads, and marks each. A request works, then waits for a
// back end many times and briefly, and then works again. Between two, the thread does chores and idles.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "../../include/skink.h"
#define SPIN_STEP 40000
#include "spin.h"

REAL void parse(void) { spin(2); }
REAL void query(int rounds) {
  while (rounds--) usleep(300);
}
REAL void render(void) { spin(3); }
REAL void chores(void) { spin(2); }
REAL void idle(int ms) { usleep(1000 * ms); }

REAL void *serve(void *requests) {
  for (int i = 0; i < atoi(requests); i++) {
    skink_interval request = skink_begin(NULL, "request", NULL);
    parse(), query(10 + i * 7 % 40), render();
    skink_end(request);
    chores(), idle(i % 3 ? 2 : 15);
  }
  return NULL;
}

int main(int argc, char **argv) {
  pthread_t other;
  if (argc != 2 || pthread_create(&other, NULL, serve, argv[1])) return 2;
  serve(argv[1]);
  return pthread_join(other, NULL);
}
