// Prints the CPU time of a turn of a loop in picoseconds: bare, with a label, and with a label of 16 bytes of text.
#include <stdio.h>
#include <time.h>

#include "../../include/skink.h"

#define TURNS 50000000

static long long now(void) {
    struct timespec t;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
    return t.tv_sec * 1000000000LL + t.tv_nsec;
}

#define MEASURE(name, label)                                        \
    __attribute__((noinline)) static void name(const char *text) {  \
        label;                                                      \
        __asm__ volatile("" : : "r"(text));                         \
    }                                                               \
    static void time_##name(void) {                                 \
        long long start = now();                                    \
        for (int i = 0; i < TURNS; i++)                             \
            name("request /search?");                               \
        printf("%lld\n", (now() - start) * 1000 / TURNS);           \
    }

MEASURE(bare, )
MEASURE(literal, SKINK_LABEL("literal"))
MEASURE(copied, SKINK_LABEL_TEXT(text))

int main(void) {
    time_bare();
    time_literal();
    time_copied();
}
