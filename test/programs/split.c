// Spends 50% of its time in large, 30% in a function inlined into host, and 20% in small, which that calls.
#include "spin.h"

REAL void large(void) { spin(250); }

REAL void small(void) { spin(100); }

INLINED void inlined(void) {
  spin(150);
  small();
}

REAL void host(void) { inlined(); }

int main(void) {
  large();
  host();
  return 0;
}
