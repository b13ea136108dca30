// Spins for good below more stack than the kernel copies, with labels at both ends.
#include <stdio.h>

#include "../../include/skink.h"

static inline __attribute__((always_inline)) void spin(void) {
    SKINK_LABEL("innermost");
    puts("ready");
    fflush(stdout);
    for (volatile int on = 1; on;) {}
}

__attribute__((noipa)) static void descend(int depth) {
    volatile char room[4096];
    room[0] = 0;
    if (depth)
        descend(depth - 1);
    else
        spin();
    room[1] = room[0];
}

static inline __attribute__((always_inline)) void serve(void) {
    SKINK_LABEL_TEXT_N("é\xffunseen", 3);
    descend(40);
}

int main(void) {
    SKINK_LABEL("outermost");
    serve();
}
