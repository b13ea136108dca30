// The shapes that ARM compilers give functions. It is single-stepped, so it does little in each.
#include <alloca.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define KEEP __attribute__((noinline))
#define USE(x) __asm__ volatile("" : : "r"(x) : "memory")

static volatile int one = 1;
static volatile int sink;

KEEP int leaf(int x) { USE(x); return x * 3 + one; }
static int (*volatile pointer)(int) = leaf;

KEEP int busy_leaf(volatile int *v) {
	int a = *v, b = *v, c = *v, d = *v, e = *v, f = *v, g = *v, h = *v, i = *v, j = *v, k = *v, l = *v, m = *v;
	*v = 1;
	return a * m + b * l + c * k + d * j + e * i + f * h + g;
}

KEEP int switches(int n) {
	switch (n) {
	case 0: return leaf(1) + 1;
	case 1: return leaf(leaf(7));
	case 2: sink = 5; break;
	case 3: sink = pointer(2); // fall through
	case 4: sink = leaf(sink) * 9; break;
	case 5: return pointer(n);
	case 6: sink ^= 0x12345678; break;
	case 7: abort();
	}
	return leaf(n) - n;
}

KEEP int interprets(const unsigned char *program) {
	static const void *const handlers[] = {&&add, &&call, &&end};
	int value = leaf(0);
	goto *handlers[*program++];
add:
	value += one;
	goto *handlers[*program++];
call:
	value = leaf(value);
	goto *handlers[*program++];
end:
	return value;
}

KEEP int variadic(int n, ...) {
	va_list list;
	va_start(list, n);
	int sum = 0;
	while (n--) sum += leaf(va_arg(list, int));
	va_end(list);
	return sum;
}

struct big { int words[6]; };
KEEP int by_value(int first, struct big b) { USE(&b); return leaf(b.words[first]) + 1; }

KEEP double floats(double a, double b) {
	double c = a * 1.2345 + leaf(1);
	return c * b + leaf(2) * a;
}

KEEP int tail_calls_pointer(int x) { return pointer(x + 1); }
KEEP int frame_then_pointer(int x) { return pointer(leaf(x) + x); }

KEEP int returns_early(int x) {
	int local;
	USE(&local);
	if (leaf(x) == 4) return 0;
	return leaf(x) + leaf(local & 0);
}

KEEP int maybe_tail_calls(int x) {
	if (leaf(x) == 4) return leaf(x);
	sink = x;
	return leaf(2) + 1;
}

KEEP int arrays(int n) {
	int sum = 0;
	for (int i = 1; i < 3; i++) {
		int array[n * i];
		USE(array);
		sum += leaf(i);
	}
	return sum;
}

KEEP int huge(void) {
	char buffer[70004];
	USE(buffer);
	return leaf(1) + 1;
}

KEEP _Noreturn void loops_forever(int n, ...) {
	va_list list;
	va_start(list, n);
	USE(alloca(va_arg(list, int)));
	for (;;)
		if (leaf(n--) == 1) exit(0);
}

KEEP _Noreturn void calls_forever(void) {
	sink = leaf(1);
	loops_forever(2, 24 * one);
}

int main(void) {
	char text[32];
	for (int i = 0; i < 7; i++) sink = switches(i * one) + returns_early(i) + maybe_tail_calls(i);
	sink = busy_leaf(&one) + interprets((const unsigned char[]){0, 1, 0, 2}) + variadic(4, 1, 2, 3, 4);
	sink = by_value(one, (struct big){{1, 2, 3}}) + (int)floats(one, 2) + tail_calls_pointer(1) + frame_then_pointer(1);
	sink = arrays(one) + huge() + 1000 / (one + 6) + (int)(1000000000000 / (one + 6));
	snprintf(text, sizeof text, "%5d %s %.1f", one, "text", one * 0.5);
	free(malloc(100 * one));
	USE(text);
	calls_forever();
}
