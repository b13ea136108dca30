// UNITS(X) lists the numbers of the units.
#include "shared.h"

#define DECLARE(n) int unit##n(int);
#define CALL(n) +unit##n(argc)
UNITS(DECLARE)

extern "C" {
volatile int sink;
EXPORT int exported(int x) { return lib::cascade<1>(x); }
}

int main(int argc, char **) {
  sink = frames(argc) + archived(argc) + exported(argc) UNITS(CALL);
  return 0;
}
