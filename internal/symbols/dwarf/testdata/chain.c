// Needs no C library, so it builds for any target.
#define INLINE static inline __attribute__((always_inline))

volatile int sink;

__attribute__((cold, noinline)) void complain(int n) { sink = -n; }

INLINE void inner(int n) {
	for (int i = 0; i < n; i++)
		sink += i;
	if (sink == 42) {
		complain(n);
		sink = n * sink;
	}
}

INLINE void middle(int n) {
	inner(n);
	int rest = sink;
	inner(rest);
}

// The linker drops this one. It is long enough to reach over real code if it were taken to start at zero.
#define TIMES4(x) x x x x
void unused(void) {
	middle(sink);
	__asm__(TIMES4(TIMES4(TIMES4(TIMES4(TIMES4(TIMES4(TIMES4("nop\n"))))))));
	middle(sink);
}

__attribute__((noinline)) void outer(int n) {
	middle(n);
	sink = 0;
	middle(n + 1);
}

void _start(void) {
	for (;;)
		outer(sink);
}
