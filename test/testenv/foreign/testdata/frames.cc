// One function for each shape of stack frame.
#include "shared.h"

OUTLINE int leaf(int x) { return x * 7 + sink; }

OUTLINE int leaf_with_stack(int x) {
  volatile int cells[80];
  for (int i = 0; i < 80; i++)
    cells[i] = x + i;
  return cells[x & 63];
}

OUTLINE int leaf_with_saves(int x) {
#define EIGHT(p) p##0 = sink, p##1 = sink, p##2 = sink, p##3 = sink, p##4 = sink, p##5 = sink, p##6 = sink, p##7 = sink
#define STORE(p) sink = p##7, sink = p##6, sink = p##5, sink = p##4, sink = p##3, sink = p##2, sink = p##1, sink = p##0
  int EIGHT(a), EIGHT(b), EIGHT(c);
  STORE(c), STORE(b), STORE(a);
  return x;
}

OUTLINE int tail_call(int x) { return opaque(x + 1); }

OUTLINE int early_exit(int x) {
  if (x < 0)
    return 0;
  return opaque(x) + opaque(x + 1);
}

template <int N> OUTLINE int saves(int x) {
  int kept[N];
#pragma GCC unroll 16
  for (int i = 0; i < N; i++)
    kept[i] = opaque(x + i);
#pragma GCC unroll 16
  for (int i = 0; i < N; i++)
    sink = kept[i];
  return kept[0];
}

OUTLINE int saves_floats(int x) {
  double a = weigh(x), b = weigh(a), c = weigh(b), d = weigh(c), e = weigh(d);
  return int(weigh(e) * a + b * c + d * e);
}

template <int Bytes> OUTLINE int large(int x) {
  char buffer[Bytes];
  escape(buffer);
  return buffer[opaque(x) & 63] + x;
}

OUTLINE int dynamic(int x) {
  char *buffer = static_cast<char *>(__builtin_alloca((x & 255) + 16));
  escape(buffer);
  return buffer[0] + opaque(x);
}

OUTLINE int aligned(int x) {
  alignas(128) char buffer[128];
  escape(buffer);
  return buffer[1] + x;
}

OUTLINE int cleans_up(int x) {
  lib::Guard outer(x);
  int y = opaque(x);
  lib::Guard inner(y);
  return opaque(y);
}

OUTLINE int catches(int x) {
  try {
    return cleans_up(x) + 1;
  } catch (...) {
    return opaque(-x);
  }
}

OUTLINE int variadic(int n, ...) {
  __builtin_va_list args;
  __builtin_va_start(args, n);
  int sum = 0;
  while (n-- > 0)
    sum += opaque(__builtin_va_arg(args, int));
  __builtin_va_end(args);
  return sum;
}

extern "C" OUTLINE int STDCALL callee_pops(int a, int b, int c) { return opaque(a) + opaque(b) * c; }
extern "C" OUTLINE int FASTCALL in_registers(int a, int b, int c) { return opaque(a) * b + opaque(c); }

[[noreturn]] OUTLINE void never_returns(int x) {
  for (;;)
    opaque(x);
}

OUTLINE int ends_in_call(int x) {
  if (opaque(x) == -12345)
    never_returns(x);
  return x;
}

static OUTLINE int recursive(int x) { return x < 2 ? opaque(x) : lib::mix(recursive(x - 1), recursive(x - 2)); }

int frames(int x) {
  return leaf(x) + leaf_with_stack(x) + leaf_with_saves(x) + tail_call(x) + early_exit(x) + saves<2>(x) +
         saves<3>(x) + saves<4>(x) + saves<5>(x) + saves<12>(x) + saves_floats(x) + large<200>(x) +
         large<3000>(x) + large<70000>(x) + large<600000>(x) + dynamic(x) + aligned(x) + catches(x) +
         variadic(3, x, x, x) + callee_pops(x, 2, 3) + in_registers(x, 2, 3) + ends_in_call(x) + recursive(x & 7);
}
