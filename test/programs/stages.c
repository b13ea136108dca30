// Spends as many milliseconds of CPU time in each of four functions as its arguments say.
#include <stdlib.h>

#include "spin.h"

REAL void scan(int ms) { spin(ms); }
REAL void parse(int ms) { spin(ms); }
REAL void check(int ms) { spin(ms); }
REAL void emit(int ms) { spin(ms); }

int main(int argc, char **argv) {
  if (argc != 5) return 2;
  scan(atoi(argv[1]));
  parse(atoi(argv[2]));
  check(atoi(argv[3]));
  emit(atoi(argv[4]));
  return 0;
}
