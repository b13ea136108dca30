// Keeps its own account of its labels, for a test that stops it at every instruction. It is C and C++.
// Labels are called "a", "b" and so on, and an inner one never comes earlier in the alphabet.
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>

#include "../../include/skink.h"

// How many of each label must and may be seen. They differ only around a push or a pop.
volatile struct account { unsigned char must[26], may[26]; } account;

#define REAL static __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))
#define AT_END(f, name, value) int name __attribute__((cleanup(f), unused)) = value
#define WATCHED(letter, push)                                  \
    AT_END(forbid, may_##letter, (account.may[#letter[0] - 'a']++, #letter[0] - 'a')); \
    push;                                                      \
    AT_END(excuse, must_##letter, (account.must[#letter[0] - 'a']++, #letter[0] - 'a'))
#define LABEL(letter) WATCHED(letter, SKINK_LABEL(#letter))

INLINED void forbid(int *label) { account.may[*label]--; }
INLINED void excuse(int *label) { account.must[*label]--; }

static volatile int sink, one = 1;

REAL void work(void) { sink++; }
REAL __attribute__((cold)) void rare(void) { sink--; }

REAL void leaf(void) {
    LABEL(z);
    sink++;
}

INLINED void inlined(void) {
    LABEL(y);
    leaf();
}

REAL void nests(const char *text) {
    LABEL(b);
    for (int i = 0; i < 3 * one; i++) {
        WATCHED(c, SKINK_LABEL_TEXT(text));
        if (i == 1)
            continue;
        inlined();
        if (i == 2) {
            rare();
            LABEL(d);
            rare();
            return;
        }
    }
    inlined();
}

REAL void recurses(int depth) {
    LABEL(e);
    if (depth)
        recurses(depth - 1);
}

REAL void switches(int n) {
    LABEL(f);
    switch (n) {
    case 0: work(); sink = 3; break;
    case 1: sink = 5; work(); break;
    case 2: work(); sink += 7; return;
    case 3: { LABEL(g); { LABEL(h); work(); } } break;
    case 4: inlined(); sink *= 11; break;
    case 5: sink -= 13; rare(); break;
    default: abort();
    }
    sink++;
}

REAL void interprets(const volatile char *op) {
    static const void *const handlers[] = {&&add, &&call, &&stop};
    LABEL(i);
    goto *handlers[(int)*op++];
add:
    sink += 2;
    goto *handlers[(int)*op++];
call:
    work();
    goto *handlers[(int)*op++];
stop:;
}

static jmp_buf back;
static volatile int left;

// What follows a jump out of a label.
INLINED void landed(void) { account.may[left] = 0; }

REAL void leaves(int label) {
    left = label - 'a';
    account.must[left] = 0;
    longjmp(back, 1);
}
static void (*volatile leaves_unseen)(int) = leaves;

// Each way through finds what the ones before have left behind.
REAL void again(int way) {
    work();
    if (way == 0) {
        LABEL(j);
        leaves('j');
    }
    work();
    if (way == 1) {
        LABEL(k);
        work();
        leaves_unseen('k');
        __builtin_unreachable();
    }
    if (way == 2) {
        WATCHED(l, SKINK_LABEL_TEXT("l"));
        work();
    }
    work();
}

REAL void jumps(int way) {
    if (setjmp(back))
        landed();
    else
        again(way);
}

// The jump stays within one frame. The label is gone from its first instruction there on.
REAL void jumps_within(void) {
    if (!setjmp(back)) {
        LABEL(m);
        leaves('m');
    }
    landed();
    work();
}

#ifdef __cplusplus
REAL void throws(void) {
    LABEL(p);
    if (one)
        throw 1;
}

REAL void catches(void) {
    LABEL(n);
    try {
        LABEL(o);
        throws();
    } catch (int) {
        LABEL(q);
        work();
    }
    work();
}
#endif

#ifdef EXITS
// Without -fexceptions, a thread that exits or is cancelled runs only these handlers.
REAL void exits(int really) {
    if (really) {
        LABEL(r);
        left = 'r' - 'a';
        account.must[left] = 0;
        pthread_exit(NULL);
    }
    work();
}

REAL void handler(void *unused) {
    (void)unused;
    landed();
    exits(!one);
    _Exit(0);
}
#endif

int main(void) {
    static const char program[] = {0, 1, 0, 0, 1, 2};
    LABEL(a);
    nests(one ? "c" : "");
    recurses(2 * one);
    for (int n = 0; n < 6 * one; n++)
        switches(n);
    interprets(program);
    for (int way = 0; way < 8 * one; way++)
        jumps(way % 2 ? 3 : way / 2);
    jumps_within();
#ifdef __cplusplus
    catches();
#endif
#ifdef EXITS
    pthread_cleanup_push(handler, NULL);
    exits(one);
    pthread_cleanup_pop(0);
#endif
    return 0;
}
