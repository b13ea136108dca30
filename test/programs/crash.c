// Dies in the way that its argument names, while three more threads wait.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noclone))
#define INLINED static inline __attribute__((always_inline))

static const char *mode;
static int *volatile nowhere;
static void (*volatile target)(void);
static volatile int sink;
static int never[2];

static int is(const char *name) { return strcmp(mode, name) == 0; }

INLINED void store(void) { *nowhere = sink; }

KEPT static int compare(const void *a, const void *b) {
	store();
	return *(const int *)a - *(const int *)b;
}

KEPT static void pong(int depth);

KEPT static void ping(int depth) {
	if (depth >= 0) pong(depth + 1);
	sink++;
}

KEPT static void pong(int depth) {
	ping(depth + 1);
	sink--;
}

KEPT static void on_fault(int number) {
	sink = number;
	abort();
}

KEPT static void catch_faults(void) {
	static char stack[1 << 16];
	sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
	sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_ONSTACK | SA_SIGINFO}, NULL);
}

KEPT static void fail(void) {
	int numbers[] = {2, 1};
	if (is("handler") || is("null-handler")) catch_faults();
	if (is("wild")) target = (void (*)(void))(uintptr_t)0x1230;
	if (is("overflow")) ping(0);
	if (is("null") || is("null-handler") || is("wild")) target();
	qsort(numbers, 2, sizeof *numbers, compare);
	sink = numbers[0];
}

INLINED void inner(void) {
	fail();
	sink++;
}

INLINED void outer(void) {
	inner();
	sink--;
}

KEPT static void *crasher(void *unused) {
	usleep(100000); // QEMU dumps stale registers for a thread that is still running
	outer();
	return unused;
}

static volatile int waiting;

KEPT static void *waiter(void *unused) {
	char byte;
	__sync_fetch_and_add(&waiting, 1);
	sink = read(never[0], &byte, 1);
	return unused;
}

int main(int argc, char **argv) {
	mode = argc > 1 ? argv[1] : "";
	int waiters = argc > 2 ? atoi(argv[2]) : 2;
	pthread_t thread;
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 18);
	if (pipe(never) != 0) return 1;
#ifdef OTHER_BUILD
	puts("another build");
#endif
	for (int i = 0; i < waiters; i++) pthread_create(&thread, &small, waiter, NULL);
	while (waiting < waiters) usleep(1000);
	if (is("deleted")) unlink(argv[0]);
	pthread_create(&thread, &small, crasher, NULL);
	return pthread_join(thread, NULL);
}
