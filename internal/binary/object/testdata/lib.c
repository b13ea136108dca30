// A library with one symbol of each kind.
extern int imported(int);
int data = 1;

__attribute__((noinline)) static int local(int x) { return imported(x) + data; }
static void *resolver(void) { return local; }

int indirect(int) __attribute__((ifunc("resolver")));
__attribute__((weak)) int weak(int x) { return local(x) * 3; }
int global(int x) { return weak(x) + indirect(x); }

#ifndef SMALL
// Takes .text past the part that the ID covers.
void large(void) { __asm__(".fill 1300, 4, 0x12345678"); }
#endif
