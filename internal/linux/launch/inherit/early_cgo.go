//go:build linux && cgo

package inherit

/*
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

uint64_t skink_ignored, skink_blocked, skink_open_files[2];
int skink_closed[3];

// The calls are raw because the C library hides the signals that it uses itself.
__attribute__((constructor)) static void capture(void) {
	for (int sig = 1; sig <= 64; sig++) {
		struct { void (*handler)(int); uint64_t rest[3]; } action = {0};
		syscall(SYS_rt_sigaction, sig, NULL, &action, sizeof skink_ignored);
		skink_ignored |= (uint64_t)(action.handler == SIG_IGN) << (sig - 1);
	}
	syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &skink_blocked, sizeof skink_blocked);
	for (int fd = 0; fd < 3; fd++)
		skink_closed[fd] = fcntl(fd, F_GETFD) < 0;
	syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, skink_open_files);
}
*/
import "C"

import "golang.org/x/sys/unix"

// With cgo, which the race detector needs, the runtime's hook is taken. Variables are initialised before any init runs.
var _ = adoptConstructorsCapture()

func adoptConstructorsCapture() bool {
	closed, openFiles := C.skink_closed, C.skink_open_files
	atStart = state{
		captured:  true,
		ignored:   uint64(C.skink_ignored),
		blocked:   uint64(C.skink_blocked),
		closed:    [3]bool{closed[0] != 0, closed[1] != 0, closed[2] != 0},
		openFiles: unix.Rlimit{Cur: uint64(openFiles[0]), Max: uint64(openFiles[1])},
	}
	return true
}
