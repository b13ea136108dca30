// Holds threads in calls that a careless stop would end, and exits with 1 if one does.
// It answers each byte on its standard input with a line, and exits with 0 at its end.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noclone))

static volatile int sink, size = 100, started;
static int full[2];

KEPT static void spin(void) {
	__sync_fetch_and_add(&started, 1);
	while (sink >= 0) {}
}

KEPT static void descend(int depth) {
	volatile char room[1024];
	room[0] = 0;
	if (depth > 1) descend(depth - 1); else spin();
	sink = room[0];
}

KEPT static void ask_time(void) {
	struct timespec now;
	__sync_fetch_and_add(&started, 1);
	while (clock_gettime(CLOCK_MONOTONIC, &now) == 0) {}
}

// Its frame has no fixed size, so a walk needs the frame pointer, which only a stop reveals.
KEPT static void wait_in(char call) {
	static char large[1 << 20];
	struct epoll_event events[size];
	__sync_fetch_and_add(&started, 1);
	if (call == 'w') sink = write(full[1], large, sizeof large);
	else sink = epoll_wait(epoll_create1(0), events, size, call == 't' ? 1000000 : -1);
}

KEPT static void *run(void *name) {
	char kind = *(char *)name;
	pthread_setname_np(pthread_self(), name);
	if (kind == 's') spin();
	else if (kind == 'd') descend(1000);
	else if (kind == 'c') ask_time();
	else wait_in(kind);
	exit(1);
}

int main(int argc, char **argv) {
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	if (pipe(full) != 0) return 2;
	for (int i = 1; i < argc; i++) pthread_create(&(pthread_t){0}, NULL, run, argv[i]);
	while (started < argc - 1) usleep(1000);
	char byte;
	do {
		puts("ready");
		fflush(stdout);
	} while (read(0, &byte, 1) == 1);
	return 0;
}
