// Loops, calls, conditions, constants and vector code, for a disassembler to read.
static volatile unsigned sink;

static __attribute__((noipa)) unsigned mix(unsigned a, unsigned b) { return a * 2654435761u ^ b >> 7; }

unsigned walk(unsigned *values, int count) {
  unsigned sum = 0x12345678;
  for (int i = 0; values && i < count; i++) {
    sum = values[i] & 1 ? mix(sum, values[i]) : sum - i;
    sink = sum > 99 ? mix(sum, sink) : 7;
  }
  return sum;
}

void scale(float *restrict to, const float *from, float by) {
  for (int i = 0; i < 64; i++) to[i] += from[i] * by;
}

unsigned count(unsigned *counter) { return __atomic_add_fetch(counter, mix(sink, 3), __ATOMIC_RELAXED); }
