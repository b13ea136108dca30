// Spends 60% of its CPU time in large and 40% in small, which libc calls back. Then it waits twice,
// for equally long, in a function that keeps its return address in a register. It fails if a wait is cut short.
#include <stdlib.h>
#include <sys/syscall.h>

#include "spin.h"

REAL void large(void) { spin(120); }

REAL int small(const void *a, const void *b) {
  spin(80);
  return 0;
}

REAL long leaf_sleep(const long time[2]) {
#ifdef __aarch64__
  register long number __asm__("x8") = SYS_nanosleep, result __asm__("x0") = (long)time, rest __asm__("x1") = 0;
  __asm__ volatile("svc 0" : "+r"(result) : "r"(number), "r"(rest) : "memory");
#else
  register long result __asm__("r0") = (long)time, rest __asm__("r1") = 0;
  __asm__ volatile("mov ip, r7; mov r7, %2; svc 0; mov r7, ip" : "+r"(result) : "r"(rest), "i"(SYS_nanosleep) : "ip", "memory");
#endif
  return result;
}

// These two differ in nothing that /proc shows.
static const long nap[2] = {0, 500000000};
REAL long first_wait(void) { return leaf_sleep(nap); }
REAL long second_wait(void) { return leaf_sleep(nap); }

REAL long libc_wait(void) { return nanosleep(&(struct timespec){0, nap[1]}, NULL); }

int main(void) {
  int pair[2] = {0};
  nanosleep(&(struct timespec){1, 0}, NULL); // while skink catches up with the loader
  for (int round = 0; round < 5; round++) {
    large();
    qsort(pair, 2, sizeof *pair, small);
  }
  return first_wait() || second_wait() || libc_wait();
}
