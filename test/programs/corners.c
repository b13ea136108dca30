// corners CASE makes a call whose repair has a trap in it, and prints how it came out. Most
// are made by a second thread while the main one works, so that skink has to guard them.
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "spin.h"

enum { PAUSE_US = 200000 };
static char big[256 << 20], **args;
static int ends[2];
static volatile int done, failures;

static void say(const char *what, long result) { printf("%s: %s\n", what, result < 0 ? strerror(errno) : result ? "some" : "none"); }
static void later(void (*act)(void)) { if (fork() == 0) close(ends[0]), usleep(PAUSE_US), act(), _exit(0); close(ends[1]); }
static void local(int kind) { socketpair(AF_UNIX, kind, 0, ends); }

static void tcp(void) {
  struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(listener, (void *)&address, size) || listen(listener, 1) || getsockname(listener, (void *)&address, &size) ||
      connect(ends[0] = socket(AF_INET, SOCK_STREAM, 0), (void *)&address, size))
    err(1, "loopback");
  ends[1] = accept(listener, NULL, NULL);
}

// take keeps a writer busy for long enough that a stop is sure to meet its call.
static void take(long bytes) { while (bytes > 0) bytes -= read(ends[1], big, 1 << 16); }

static void reset(void) { setsockopt(ends[1], SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)); }

static void take_and_reset(void) { take(sizeof big / 2), usleep(PAUSE_US), reset(); }

// The first call leaves the error for the second, which would otherwise raise SIGPIPE.
static void reset_in_write(void) {
  tcp(), later(take_and_reset), spin(50);
  say("first", write(ends[0], big, sizeof big));
  say("second", write(ends[0], big, 1));
}

static void reset_in_read(void) {
  tcp(), write(ends[1], "abc", 3), later(reset);
  say("first", recv(ends[0], big, 100, MSG_WAITALL));
  say("second", recv(ends[0], big, 100, MSG_WAITALL));
}

static void drip(void) { while (write(ends[1], "a", 1) == 1) usleep(PAUSE_US / 10); }

static void one_timeout_for_all(void) {
  tcp(), setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 2 * PAUSE_US}, sizeof(struct timeval)), later(drip);
  printf("%s\n", recv(ends[0], big, 200, MSG_WAITALL) < 200 ? "timed out" : "complete");
  close(ends[0]);
}

static void two_more(void) { write(ends[1], "de", 2), read(ends[1], big, 1); }

static void least_read(void) {
  local(SOCK_STREAM), setsockopt(ends[0], SOL_SOCKET, SO_RCVLOWAT, &(int){5}, sizeof(int)), write(ends[1], "abc", 3), later(two_more);
  printf("%zd\n", read(ends[0], big, 200));
  close(ends[0]);
}

static void drain(void) { while (read(ends[1], big, 1 << 16) > 0) {} }

static void messages_on_a_stream(void) {
  struct iovec part = {big, 1 << 20};
  struct mmsghdr messages[2] = {{{.msg_iov = &part, .msg_iovlen = 1}}, {{.msg_iov = &part, .msg_iovlen = 1}}};
  local(SOCK_STREAM), later(drain);
  int sent = sendmmsg(ends[0], messages, 2, 0);
  printf("%d: %u %u\n", sent, messages[0].msg_len, messages[1].msg_len);
  close(ends[0]);
}

// The thread is sampled in the midst of its messages.
static void many_messages(void) {
  struct iovec parts[] = {{big, 300 << 10}, {big, 724 << 10}};
  struct mmsghdr messages[3];
  local(SOCK_STREAM), later(drain), spin(50);
  for (int round = 0; round < 200; round++) {
    for (int i = 0; i < 3; i++) messages[i] = (struct mmsghdr){{.msg_iov = parts, .msg_iovlen = 2}};
    failures += sendmmsg(ends[0], messages, 3, 0) != 3;
    for (int i = 0; i < 3; i++) failures += messages[i].msg_len != 1 << 20;
  }
  printf("%d failures\n", failures);
  close(ends[0]);
}

// The kernel restarts these two by itself, with their whole time-outs.
static void hidden_timeouts(void) {
  struct termios mode;
  aio_context_t aio = 0;
  epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, 50);
  int other = posix_openpt(O_RDWR | O_NOCTTY), terminal = (unlockpt(other), open(ptsname(other), O_RDWR | O_NOCTTY));
  tcgetattr(terminal, &mode), cfmakeraw(&mode), mode.c_cc[VMIN] = 0, mode.c_cc[VTIME] = 2, tcsetattr(terminal, TCSANOW, &mode);
  say("terminal", read(terminal, big, 1));
  syscall(SYS_io_setup, 1, &aio);
  say("events", syscall(SYS_io_pgetevents, aio, 1, 1, big, &(struct timespec){0, PAUSE_US * 1000}, NULL));
}

static void *watch(void *unused) {
  for (int epoll = epoll_create1(EPOLL_CLOEXEC);;) failures += epoll_wait(epoll, &(struct epoll_event){0}, 1, -1) < 0;
}

static void start_watcher(void) { pthread_create(&(pthread_t){0}, NULL, watch, NULL), usleep(30000); }

static void exec_in_turn(void) {
  char left[] = {args[2] ? args[2][0] - 1 : 'A' + 25, 0};
  start_watcher();
  if (left[0] > 'A') execl(args[0], args[0], args[1], left, NULL);
  puts("arrived");
}

static void signal_and_drain(void) {
  take(sizeof big / 2);
  for (int i = 0; i < 200; i++) kill(getppid(), SIGWINCH), usleep(i % 40 ? 10 : 200000);
  drain();
}

// The signals come in bursts, long after the write has begun to wait.
static void signals_during_a_write(void) {
  start_watcher(), local(SOCK_STREAM), later(signal_and_drain), spin(50);
  long sent = writev(ends[0], &(struct iovec){big, sizeof big}, 1);
  printf("%ld bytes, %d failures\n", sent, failures);
  close(ends[0]);
}

// The grandchild is a zombie by the time that it becomes an orphan.
static void orphaned_zombie(void) {
  pid_t grandchild;
  pipe(ends);
  if (fork() == 0) {
    if ((grandchild = fork()) == 0) usleep(PAUSE_US / 10), _exit(0);
    write(ends[1], &grandchild, sizeof grandchild), usleep(PAUSE_US), _exit(0);
  }
  read(ends[0], &grandchild, sizeof grandchild);
  while (kill(grandchild, 0) == 0) usleep(1000);
  puts("gone");
}

static void (*chosen)(void);
static void *run(void *unused) { return chosen(), done = 1, NULL; }

int main(int argc, char **argv) {
#define CASE(name, threaded) {#name, name, threaded}
  struct {
    char *name;
    void (*run)(void);
    int threaded;
  } cases[] = {
      CASE(reset_in_write, 0),       CASE(reset_in_read, 1),   CASE(one_timeout_for_all, 1), CASE(least_read, 1),
      CASE(messages_on_a_stream, 1), CASE(hidden_timeouts, 1), CASE(exec_in_turn, 1),        CASE(signals_during_a_write, 0),
      CASE(orphaned_zombie, 0),      CASE(many_messages, 0),
  };
  sigset_t child; // or the thread that forks would keep skink from stopping the main one at all
  sigemptyset(&child), sigaddset(&child, SIGCHLD), sigprocmask(SIG_BLOCK, &child, NULL);
  args = argv, alarm(60);
  for (unsigned i = 0; i < sizeof cases / sizeof *cases; i++) {
    if (strcmp(argv[1], cases[i].name)) continue;
    if (chosen = cases[i].run, !cases[i].threaded) return chosen(), 0;
    for (pthread_create(&(pthread_t){0}, NULL, run, NULL); !done;) spin(1);
    return 0;
  }
  errx(2, "no such case");
}
