// Each call_X makes one call, to X's stub.
#ifdef LIBRARY
int first(void) { return 1; }
int second(void) { return 2; }
int taken(void) { return 3; }
#else
extern int first(void), second(void), taken(void);
static int implementation(void) { return 4; }
static void *resolver(void) { return implementation; }
int chosen(void) __attribute__((ifunc("resolver")));

// Its address is in the GOT already, so some linkers put its stub in .plt.got.
void *address(void) { return taken; }

int call_first(void) { return first() + 1; }
int call_second(void) { return second() + 1; }
int call_taken(void) { return taken() + 1; }
int call_chosen(void) { return chosen() + 1; }
void _start(void) {}
#endif

#ifdef STATIC
// With no library to call, only an IFUNC has a stub.
#define IFUNC(name, n) \
  static int name##_implementation(void) { return n; } \
  static void *name##_resolver(void) { return name##_implementation; } \
  int name(void) __attribute__((ifunc(#name "_resolver")));
IFUNC(first, 1)
IFUNC(second, 2)
IFUNC(taken, 3)
#endif
