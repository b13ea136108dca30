// Spends its time in main > labelled > [phase] > outer > inner, of which only main is a real function.
#include <stdio.h>
#include <time.h>

#include "../../include/skink.h"

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void inner(void) {
	for (int i = 0; i < 1000000; i++) sink += i; // the hot line
}

static inline __attribute__((always_inline)) void outer(void) {
	while (clock() < CLOCKS_PER_SEC / 10) inner();
}

static inline __attribute__((always_inline)) void labelled(void) {
	SKINK_LABEL("phase");
	outer();
}

int main(void) {
	labelled();
	puts("done");
	return 0;
}
