// Spins in functions whose names say which labels must be above them. It is C and C++.
// The argument is the number of rounds.
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "../../include/skink.h"

#ifdef __cplusplus
extern "C" {
#endif

#define REAL __attribute__((noinline, used))
#define INLINED static inline __attribute__((always_inline))
#ifndef TURNS
#define TURNS 300000
#endif
#define SPIN for (volatile int i = 0; i < TURNS; i++)
// Each differs from the others, so that no compiler folds two into one.
#define LEAF(name) REAL void name(void) { SPIN {} sink = __LINE__; }

static volatile int sink;

LEAF(in_a)
LEAF(in_b)
LEAF(in_c)
LEAF(in_inner)
LEAF(in_text)
LEAF(in_case)
LEAF(in_recursion)
LEAF(before_jump)
LEAF(after_jump)

REAL void A(void) {
    in_a();
    {
        SKINK_LABEL("B");
        in_b();
        {
            SKINK_LABEL_IN("Graphics", "C");
            in_c();
        }
        in_b();
    }
    in_a();
    sink = 0;
}

INLINED void Inner(void) { in_inner(); }
INLINED void Mid(void) {
    SKINK_LABEL("label");
    Inner();
}
REAL void Outer(void) { Mid(); }

REAL void leaf(void) {
    SKINK_LABEL("in leaf");
    SPIN {}
}

REAL void text(const char *path) {
    char name[64];
    snprintf(name, sizeof name, "request %s", path);
    SKINK_LABEL_TEXT(name);
    name[0] = 0;
    in_text();
}

REAL void choose(int n) {
    SKINK_LABEL("switch");
    switch (n) {
    case 0: in_case(); sink = 3; break;
    case 1: sink = 5; in_case(); break;
    case 2: in_case(); sink += 7; return;
    case 3: sink ^= 9; in_case(); break;
    case 4: in_case(); sink *= 11; break;
    case 5: sink -= 13; in_case(); break;
    default: abort();
    }
    sink++;
}

REAL void recurse(int depth) {
    SKINK_LABEL("level");
    if (depth > 0)
        recurse(depth - 1);
    else
        in_recursion();
}

static jmp_buf back;
static volatile int jumps;

// The second call finds the record that the first left behind, intact and in the same place.
REAL void again(void) {
    if (jumps) {
        SKINK_LABEL("left");
        before_jump();
        longjmp(back, 1);
    }
    after_jump();
    sink = 1;
}

REAL void jump(void) {
    jumps = 1;
    if (setjmp(back))
        jumps = 0;
    again();
    sink = 2;
}

REAL void waits(void) {
    struct timespec pause = {0, 60000000};
    SKINK_LABEL("asleep");
    nanosleep(&pause, NULL);
}

#ifdef __cplusplus
LEAF(before_throw)
LEAF(in_catch)
LEAF(in_destructor)
struct Slow {
    inline __attribute__((always_inline)) ~Slow() { in_destructor(); }
};

REAL void thrower(void) {
    SKINK_LABEL("thrown");
    before_throw();
    throw 1;
}

REAL void catcher(void) {
    SKINK_LABEL("handler");
    try {
        Slow slow;
        SKINK_LABEL("try");
        thrower();
    } catch (int) {
        in_catch();
    }
}
}
#endif

int main(int argc, char **argv) {
    for (int round = 0, rounds = argc > 1 ? atoi(argv[1]) : 1; round < rounds; round++) {
        A();
        Outer();
        leaf();
        text("/search");
        for (int n = 0; n < 6; n++)
            if (argc == 1 || n == round % 6)
                choose(n);
        recurse(2);
        jump();
#ifdef __cplusplus
        catcher();
#endif
    }
    if (argc > 1)
        waits();
    return 0;
}
