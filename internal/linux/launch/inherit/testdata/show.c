// Writes what it was started with to descriptor 9.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

int main(void) {
  sigset_t blocked;
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  for (int sig = 1; sig <= SIGRTMAX; sig++) {
    struct sigaction action;
    if (!sigaction(sig, NULL, &action) && action.sa_handler == SIG_IGN) dprintf(9, "ignored %d\n", sig);
    if (sigismember(&blocked, sig) == 1) dprintf(9, "blocked %d\n", sig);
  }
  for (int fd = 0; fd < 64; fd++)
    if (fcntl(fd, F_GETFD) >= 0) dprintf(9, "open %d, flags %o\n", fd, fcntl(fd, F_GETFL));
  struct rlimit files;
  getrlimit(RLIMIT_NOFILE, &files);
  dprintf(9, "files %llu of %llu\n", (unsigned long long)files.rlim_cur, (unsigned long long)files.rlim_max);
}
