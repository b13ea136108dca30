#define PLACE(name) __asm__ volatile(#name ": nop")

static inline __attribute__((always_inline)) void Inner(void) { PLACE(in_inner); }

static inline __attribute__((always_inline)) void Mid(void) {
    PLACE(in_mid);
    Inner();
}

void Outer(void) {
    PLACE(in_outer);
    Mid();
}
