// mixed ROUNDS alternates a microsecond of its own code with a system call. In turns with that, it runs the
// same code as often with no call in between, so alone and in_user truly take the same time.
#include <stdlib.h>
#include <sys/stat.h>

#include "spin.h"

static volatile unsigned long state;

INLINED void compute(void) {
  unsigned long x = state;
  for (int i = 0; i < 600; i++) x = x * 6364136223846793005UL + (x >> 7);
  state = x;
}

REAL void in_user(void) { compute(); }
REAL void in_kernel(void) { stat("/proc/../dev/../dev/null", &(struct stat){0}); }
REAL void alone(int times) { for (int i = 0; i < times; i++) compute(); }
REAL void mixture(int times) { for (int i = 0; i < times; i++) in_user(), in_kernel(); }

int main(int argc, char **argv) {
  for (int round = atoi(argv[1]); round > 0; round--) alone(1000 + rand() % 97), mixture(1000 + rand() % 97);
}
