// Does as many hundred thousand steps of work in each of five functions as its arguments say.
// Unlike a program that watches its clock, it takes longer on a slower machine.
#include <stdlib.h>

#include "spin.h"

INLINED void work(long amount) {
  unsigned long x = 1;
  for (long i = 0; i < amount * 100000; i++) {
    x = x * 31 + i;
    __asm__ volatile("" : "+r"(x));
  }
}

REAL void scan(long amount) { work(amount); }
REAL void parse(long amount) { work(amount); }
REAL void check(long amount) { work(amount); }
REAL void lower(long amount) { work(amount); }
REAL void emit(long amount) { work(amount); }

int main(int argc, char **argv) {
  if (argc != 6) return 2;
  scan(atol(argv[1]));
  parse(atol(argv[2]));
  check(atol(argv[3]));
  lower(atol(argv[4]));
  emit(atol(argv[5]));
  return 0;
}
