// work MS [crash] works for MS, and then returns or writes through a null pointer.
#include <stdlib.h>
#include <sys/resource.h>

#include "spin.h"

REAL void work(int ms) { spin(ms); }

int main(int argc, char **argv) {
  work(atoi(argv[1]));
  if (argc > 2) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    volatile int *volatile nowhere = NULL;
    *nowhere = 1;
  }
  return 0;
}
