// MARK labels the place that it is expanded in. The label is data, so it names no code.
#define MARK(name) asm volatile(".type " #name "%=, %%object\n" #name "%=: nop" ::)

static inline __attribute__((always_inline)) void inner(int) {
  MARK(at_inner);
}

static inline __attribute__((always_inline)) void middle() {
  inner(0);
}

__attribute__((noinline)) void outer() {
  MARK(at_outer);
  MARK(at_outer);
  middle();
#line 1 "elsewhere.h"
  MARK(at_stray);
#line 19 "testdata/app.cc"
}

void (*volatile pointer)(int) = inner;

int main() { outer(); }
