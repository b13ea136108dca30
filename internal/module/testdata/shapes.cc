// Two units that share inlined code. It has cold parts, twins to fold and a function to drop, and needs no library.
#define INLINE inline __attribute__((always_inline))
#define REAL __attribute__((noinline))

extern volatile int sink;
__attribute__((cold)) void complain(int);

namespace shapes {
struct Grid {
	int width, height;

	INLINE void row(int y) {
		for (int x = 0; x < width; x++)
			sink += x * y;
		if (sink == 42) {
			complain(y);
			sink = y * sink;
		}
	}
	INLINE void fill() {
		for (int y = 0; y < height; y++)
			row(y);
	}
};

// GCC gives it no linkage name, so its scope must be found.
static INLINE void square(int n) {
	Grid{n, n}.fill();
	sink = n;
}
} // namespace shapes

int left(int), right(int);
void second(int);

#ifdef SECOND_UNIT
volatile int sink;
REAL void complain(int n) { sink = -n; }

#ifdef WITH_UNUSED
// Long enough to reach over real code if it were taken to start at zero.
#define TIMES4(x) x x x x
void unused() {
	shapes::square(sink);
	__asm__(TIMES4(TIMES4(TIMES4(TIMES4(TIMES4(TIMES4(TIMES4("nop\n"))))))));
	shapes::square(sink);
}
#endif

REAL int right(int n) { return n * n + sink; }

REAL void second(int n) {
	shapes::square(n);
	shapes::Grid{n, 3}.fill();
}
#else
REAL int left(int n) { return n * n + sink; }

extern "C" REAL void first(int n) {
	shapes::Grid{left(n), right(n)}.fill();
	shapes::square(n + 1);
}

extern "C" void _start() {
	for (;;) {
		first(sink);
		second(sink);
	}
}
#endif
