// A library whose entry calls a local function called WORK. FRAME sizes that function's frame,
// so that one build's unwind table is wrong for another's code.
#include "spin.h"

static void WORK(void);

REAL void entry(void) { WORK(); }

REAL static void WORK(void) {
  char frame[FRAME];
  __asm__ volatile("" : : "r"(frame) : "memory");
  spin(150);
}
