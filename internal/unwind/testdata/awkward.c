// Passes through the places where unwinders go wrong. It is single-stepped, so it does little in each.
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
#define USE(x) __asm__ volatile("" : : "r"(x) : "memory")

static volatile int one = 1;
static volatile long sink;

KEEP long leaf(long x) { USE(x); return x * 3 + one; }

KEEP long saves_registers(long a, long b, long c) {
	if (!a) return 0; // before the prologue, if that is shrink-wrapped
	long d = leaf(a), e = leaf(b), f = leaf(c), g = leaf(d + e);
	if (g == 7) return leaf(f);
	return leaf(g) + a * b + c * d + e * f + g;
}

KEEP long tail_calls(long x) { return saves_registers(x, x + 1, x + 2); }

KEEP long recurses(int n) {
	long r = n ? recurses(n - 1) : tail_calls(one);
	USE(r);
	return r + 1;
}

KEEP void big_frame(void) {
	char buffer[40000];
	USE(buffer);
	sink = leaf(2);
}

KEEP void realigned(void) {
	_Alignas(128) char buffer[128];
	USE(buffer);
	sink = tail_calls(one);
}

// gcc keeps the incoming stack pointer in the frame, and describes that by expressions.
KEEP long realigned_alloca(int n, long b, long c, long d, long e, long f, long on_stack) {
	_Alignas(64) char buffer[64];
	USE(buffer);
	USE(alloca(n));
	return tail_calls(b) + c + d + e + f + on_stack;
}

KEEP void with_alloca(int n, void (*then)(void)) {
	USE(alloca(n));
	then();
	sink = realigned_alloca(n, one, one, one, one, one, one);
	USE(n);
}

#if defined __aarch64__ || defined __arm__
#include "awkward_arm.h"
#endif

// Its caller can be found only through a register that its callees save and reuse.
void cfa_in_rbx(void (*then)(void));
// Saves the frame pointer's register below the stack pointer, and overwrites it.
void uses_red_zone(void);
// The instruction before its first belongs to another row, so an interrupted frame must be looked up exactly.
void traps_at_once(void *unreadable);
#ifdef __i386__
__asm__(".text\n"
	".globl cfa_in_rbx, uses_red_zone, traps_at_once\n"
	".type cfa_in_rbx, @function; cfa_in_rbx: .cfi_startproc\n"
	"	push %ebx; .cfi_def_cfa_offset 8; .cfi_offset ebx, -8\n"
	"	mov %esp, %ebx; .cfi_def_cfa_register ebx\n"
	"	and $-64, %esp; call *8(%ebx)\n"
	"	mov %ebx, %esp; .cfi_def_cfa_register esp\n"
	"	pop %ebx; .cfi_def_cfa_offset 4\n"
	"	ret; .cfi_endproc; .size cfa_in_rbx, .-cfa_in_rbx\n"
	".type uses_red_zone, @function; uses_red_zone: .cfi_startproc\n" // i386 has none
	"	ret; .cfi_def_cfa_offset 64; int3; .cfi_endproc; .size uses_red_zone, .-uses_red_zone\n"
	".type traps_at_once, @function; traps_at_once: .cfi_startproc\n"
	"	mov 4(%esp), %eax; mov (%eax), %eax; ret; .cfi_endproc; .size traps_at_once, .-traps_at_once\n");
#elif defined __x86_64__
__asm__(".text\n"
	".globl cfa_in_rbx, uses_red_zone, traps_at_once\n"
	".type cfa_in_rbx, @function; cfa_in_rbx: .cfi_startproc\n"
	"	push %rbx; .cfi_def_cfa_offset 16; .cfi_offset rbx, -16\n"
	"	mov %rsp, %rbx; .cfi_def_cfa_register rbx\n"
	"	and $-64, %rsp; call *%rdi\n"
	"	mov %rbx, %rsp; .cfi_def_cfa_register rsp\n"
	"	pop %rbx; .cfi_def_cfa_offset 8\n"
	"	ret; .cfi_endproc; .size cfa_in_rbx, .-cfa_in_rbx\n"
	".type uses_red_zone, @function; uses_red_zone: .cfi_startproc\n"
	"	mov %rbp, -8(%rsp); .cfi_offset rbp, -16\n"
	"	mov (%rbp), %rbp\n" // an outer frame's: trusting it would skip a caller
	"	mov -8(%rsp), %rbp; .cfi_restore rbp\n"
	"	ret; .cfi_def_cfa_offset 64; int3; .cfi_endproc; .size uses_red_zone, .-uses_red_zone\n"
	".type traps_at_once, @function; traps_at_once: .cfi_startproc\n"
	"	mov (%rdi), %eax; ret; .cfi_endproc; .size traps_at_once, .-traps_at_once\n");
#endif

KEEP void calls_red_zone(void) {
	USE(alloca(one));
	uses_red_zone();
	USE(0);
}

KEEP long switches(int n) {
	switch (n) {
	case 0: return leaf(1) + 2;
	case 1: return tail_calls(n);
	case 2: sink = leaf(3); // fall through
	case 3: return leaf(sink) * leaf(4);
	case 4: return 9;
	case 5: abort();
	}
	return 0;
}

KEEP __attribute__((cold)) void rare(void) { sink = leaf(5); }

// gcc moves the call of a cold function to another section.
KEEP long splits(long a, long b) {
	long c = leaf(a);
	if (c == 4) rare();
	if (c == 5) abort();
	return leaf(b) + c;
}

// On i386 the callee pops the address of its result.
struct triple { long a, b, c; };
KEEP struct triple returns_struct(long x) { return (struct triple){x, leaf(x), 3}; }

static long (*volatile through_pointer)(long) = tail_calls;
KEEP long tail_calls_pointer(long x) { return through_pointer(leaf(x)); }

KEEP void shapes(void) {
	for (int n = 0; n < 5 * one; n++) sink = switches(n);
	sink = splits(one, 2) + returns_struct(one).b + tail_calls_pointer(one);
	sink = ldiv(7 * one, 2 * one).rem;
}

static void on_inner_signal(int signal) { sink = leaf(signal); }

static void on_signal(int signal) {
	raise(SIGUSR2);
	sink = tail_calls(signal);
}

static void on_trap(int signal, siginfo_t *info, void *context) { mprotect(info->si_addr, 1, PROT_READ); }

KEEP void signals(void) {
	signal(SIGUSR1, on_signal);
	signal(SIGUSR2, on_inner_signal);
	sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
	raise(SIGUSR1);
	traps_at_once(mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	USE(0);
}

static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

KEEP void libraries(void) {
	int numbers[] = {3, 1, 2};
	qsort(numbers, 3, sizeof *numbers, compare);
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC_COARSE, &now); // in the vDSO
	const char *volatile text = "through an indirect function";
	sink = strlen(text);
}

static void *in_thread(void *unused) { sink = recurses(1); return NULL; }
static int in_clone(void *unused) { sink = leaf(1); return 0; }

KEEP void threads(void) {
	pthread_t thread;
	pthread_create(&thread, NULL, in_thread, NULL);
	pthread_join(thread, NULL);

	static _Alignas(16) char stack[65536];
	waitpid(clone(in_clone, stack + sizeof stack - 512, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL), NULL, 0);

	pid_t child = vfork();
	if (child == 0) _exit(0);
	waitpid(child, NULL, 0);
}

// Each ends with a call, so its return address lies outside it.
KEEP _Noreturn void never_returns(void) { exit(leaf(0) - 1); }
KEEP _Noreturn void calls_never_returns(void) { sink = leaf(1); never_returns(); }

int main(void) {
	sink = saves_registers(one - 1, 1, 2) + recurses(3);
	big_frame();
	shapes();
	with_alloca(100 * one, realigned);
	with_alloca(one, calls_red_zone);
	cfa_in_rbx(realigned);
	with_alloca(one, signals);
	cfa_in_rbx(libraries);
	threads();
	calls_never_returns();
}
