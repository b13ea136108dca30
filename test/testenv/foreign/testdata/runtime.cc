// What the other units call, and stand-ins for the parts of Microsoft's runtime that the compiler refers to.
#include "shared.h"

extern "C" {
int opaque(int x) { return x + sink; }
void escape(void *p) { sink = p != nullptr; }
double weigh(double x) { return x * 0.5; }

#ifdef _MSC_VER
int _fltused;
int __CxxFrameHandler3() { return 1; }
void __std_terminate() { __builtin_trap(); }
int _purecall() { return sink; }
#ifdef __i386__
// This one also moves the stack pointer, by eax.
__attribute__((naked)) void _chkstk() {
  asm("negl %eax; leal 4(%esp,%eax), %eax; xchgl %eax, %esp; pushl (%eax); retl");
}
#else
__attribute__((naked)) void __chkstk() { asm("ret"); }
#endif
#endif
}
