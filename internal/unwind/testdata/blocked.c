// Frames that are based on a frame pointer, each at a system call. Those named fixed_* have a fixed size.
#include <alloca.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
#define USE(x) __asm__ volatile("" : : "r"(x) : "memory")

static volatile int one = 1;

KEEP void fixed_plain(void) { USE(getppid()); }

KEEP long fixed_takes_nine(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
	return getppid() + a + b + c + d + e + f + g + h + i;
}

KEEP void fixed_pushes(void) { USE(fixed_takes_nine(one, one, one, one, one, one, one, one, one)); }

KEEP void fixed_probes(void) {
	char buffer[100000];
	USE(buffer);
	USE(getppid());
}

KEEP void fixed_switch(int n) {
	switch (n) {
	case 0: USE(getuid()); break;
	case 1: USE(getppid()); USE(1); break;
	case 2: USE(getgid()); USE(2); break;
	case 3: USE(geteuid()); USE(3); break;
	case 4: USE(getegid()); USE(4); break;
	case 5: USE(getpgrp()); USE(5); break;
	}
	USE(getppid());
}

KEEP __attribute__((cold)) void fixed_rare(void) { USE(getppid()); }

KEEP void fixed_split(int n) {
	USE(getppid());
	if (n == 1) {
		fixed_rare();
		USE(getuid());
	}
	USE(getppid());
}

KEEP void fixed_red_zone(void) {
	volatile long local[4] = {SYS_getppid};
	long result = local[0];
#ifdef __x86_64__
	__asm__ volatile("syscall" : "+a"(result) : : "rcx", "r11", "memory");
#else
	__asm__ volatile("int $0x80" : "+a"(result) : : "memory");
#endif
}

KEEP void grows(int n) {
	USE(alloca(n));
	USE(getppid());
}

KEEP void grows_sometimes(int n) {
	while (n--) USE(alloca(32));
	USE(getppid());
}

KEEP void realigns(void) {
	_Alignas(256) char buffer[256];
	USE(buffer);
	USE(getppid());
}

KEEP _Noreturn void fixed_never_returns(void) {
	USE(getppid());
	_exit(0);
}

int main(void) {
	fixed_plain();
	fixed_pushes();
	fixed_probes();
	fixed_switch(one);
	fixed_split(one);
	fixed_red_zone();
	grows(100 * one);
	grows_sometimes(3 * one);
	realigns();
	fixed_never_returns();
}
