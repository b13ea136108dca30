// Spends 150 ms on a stack of its own.
#include <ucontext.h>

#include "spin.h"

REAL void coroutine(void) { spin(150); }

int main(void) {
  static char stack[1 << 16];
  ucontext_t home, away;
  getcontext(&away);
  away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  away.uc_link = &home;
  makecontext(&away, coroutine, 0);
  return swapcontext(&home, &away);
}
