// undisturbed CHECK does things that a careless tracer would change, and fails if it notices a change.
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <linux/aio_abi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define WANT(fact) ((fact) ? (void)0 : err(1, "line %d: not so: %s; errno", __LINE__, #fact))

enum { TIMEOUT_MS = 200 };
static struct timespec timeout = {0, TIMEOUT_MS * 1000000};
static struct epoll_event event;
static int epoll;
static char *self;

static double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

// Starts a child that signals this thread every so often, until it is killed.
static pid_t pester(int sig, int period_us) {
  pid_t parent = getpid(), child = fork();
  if (child) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  while (usleep(period_us), syscall(SYS_tgkill, parent, parent, sig) == 0) {}
  _exit(0);
}

static void end(pid_t child) { WANT(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child); }

// A restart with the whole time-out would never end, since the signals come more often than that.
#define TIMES_OUT(outcome)                   \
  do {                                       \
    double start = now_ms();                 \
    WANT(outcome);                           \
    double took = now_ms() - start;          \
    WANT(took >= TIMEOUT_MS - 10 /* a socket counts in ticks */); \
    printf("%.1f ms: %s\n", took, #outcome); \
  } while (0)

static void timeouts(void) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGUSR2);
  sigprocmask(SIG_BLOCK, &set, NULL);
  signal(SIGUSR1, SIG_IGN);
  int pair[2];
  struct timeval limit = {0, TIMEOUT_MS * 1000};
  WANT(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
  WANT(setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) == 0);
  WANT(setsockopt(pair[0], SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) == 0);
  char byte = 0;
  while (send(pair[0], &byte, 1, MSG_DONTWAIT) == 1) {}
  aio_context_t aio = 0;
  struct io_event done;
  WANT(syscall(SYS_io_setup, 1, &aio) == 0);

  pid_t ignored = pester(SIGUSR1, 70000), harmless = pester(SIGWINCH, 110000);
  TIMES_OUT(epoll_wait(epoll, &event, 1, TIMEOUT_MS) == 0);
  TIMES_OUT(epoll_pwait(epoll, &event, 1, TIMEOUT_MS, &set) == 0);
  TIMES_OUT(sigtimedwait(&set, NULL, &timeout) < 0 && errno == EAGAIN);
  TIMES_OUT(recv(pair[0], &byte, 1, 0) < 0 && errno == EAGAIN);
  TIMES_OUT(write(pair[0], &byte, 1) < 0 && errno == EAGAIN);
  TIMES_OUT(syscall(SYS_io_getevents, aio, 1, 1, &done, &timeout) == 0);
  TIMES_OUT(nanosleep(&timeout, NULL) == 0);
  if (epoll_pwait2(epoll, &event, 1, &(struct timespec){0}, NULL) == 0) TIMES_OUT(epoll_pwait2(epoll, &event, 1, &timeout, NULL) == 0);
  int semaphore = semget(IPC_PRIVATE, 1, 0600);
  struct sembuf down = {0, -1, 0};
  TIMES_OUT(semtimedop(semaphore, &down, 1, &timeout) < 0 && errno == EAGAIN);
  semctl(semaphore, 0, IPC_RMID);
  end(ignored);
  end(harmless);
}

static volatile int waits_are_over;

static void *wait_in_turn(void *unused) {
  sigset_t none;
  sigemptyset(&none);
  TIMES_OUT(epoll_wait(epoll, &event, 1, TIMEOUT_MS) == 0);
  TIMES_OUT(sigtimedwait(&none, NULL, &timeout) < 0 && errno == EAGAIN);
  waits_are_over = 1;
  return NULL;
}

// The kernel offers the main thread's signals to the other while the main one is stopped. A wait that began anew each time would never end.
static void bystander(void) {
  pthread_t thread;
  WANT(pthread_create(&thread, NULL, wait_in_turn, NULL) == 0);
  usleep(20000);
  pid_t parent = getpid(), child = fork();
  if (child == 0) for (prctl(PR_SET_PDEATHSIG, SIGKILL);;) usleep(300), kill(parent, SIGWINCH);
  while (!waits_are_over) spin(1);
  end(child);
}

// Enters epoll_wait so often that stops are bound to meet it on its way in.
static void races(void) {
  struct timespec brief = {0, 1000};
  sigset_t none;
  sigemptyset(&none);
  prctl(PR_SET_TIMERSLACK, 1);
  for (long long stop = thread_ns() + 400000000; thread_ns() < stop;) {
    WANT(epoll_pwait2(epoll, &event, 1, &brief, NULL) == 0 || errno == ENOSYS);
    WANT(sigtimedwait(&none, NULL, &brief) < 0 && errno == EAGAIN);
  }
}

static volatile sig_atomic_t handled;
static void count(int sig) { handled++; }

static void signals(void) {
  sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = count}, NULL);
  enum { SENT = 2000 };
  pid_t parent = getpid(), child = fork();
  if (child == 0) {
    for (int i = 0; i < SENT; i++) WANT(sigqueue(parent, SIGRTMIN, (union sigval){0}) == 0), usleep(50);
    _exit(0);
  }
  while (waitpid(child, NULL, WNOHANG) == 0) spin(1);
  WANT(handled == SENT);

  // A handled signal still interrupts a call, also one that was restarted before.
  pid_t harmless = pester(SIGWINCH, 10000), real = pester(SIGRTMIN, 100000);
  WANT(epoll_wait(epoll, &event, 1, 60000) < 0 && errno == EINTR);
  signal(SIGRTMIN, SIG_IGN);
  end(harmless);
  end(real);
}

static void pipe_write(void) {
  static char data[1 << 20];
  int ends[2], status;
  WANT(pipe(ends) == 0);
  if (fork() == 0) {
    close(ends[1]);
    usleep(200000);
    while (read(ends[0], data, 1 << 16) > 0) usleep(1000);
    _exit(0);
  }
  usleep(20000);
  for (int i = 0; i < 8; i++) WANT(write(ends[1], data, sizeof data) == sizeof data);
  close(ends[1]);
  WANT(wait(&status) > 0 && status == 0);
}

static void job_control(void) {
  int status;
  pid_t child = fork();
  if (child == 0) for (prctl(PR_SET_PDEATHSIG, SIGKILL);;) spin(1);
  clockid_t clock;
  WANT(clock_getcpuclockid(child, &clock) == 0);
  for (int i = 0; i < 5; i++) {
    struct timespec before, after;
    usleep(10000);
    WANT(kill(child, SIGSTOP) == 0 && waitpid(child, &status, WUNTRACED) == child);
    WANT(WIFSTOPPED(status) && WSTOPSIG(status) == SIGSTOP);
    clock_gettime(clock, &before);
    usleep(60000);
    clock_gettime(clock, &after);
    WANT((after.tv_sec - before.tv_sec) * 1000000000LL + after.tv_nsec - before.tv_nsec < 10000000);
    WANT(kill(child, SIGCONT) == 0 && waitpid(child, &status, WCONTINUED) == child && WIFCONTINUED(status));
  }
  WANT(kill(child, SIGTERM) == 0 && waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGTERM);
}

static void vforks(void) {
  for (int i = 0, status; i < 20; i++) {
    if (vfork() == 0) spin(2), execl(self, self, "exit_7", NULL), _exit(1);
    WANT(wait(&status) > 0 && WEXITSTATUS(status) == 7);
  }
}

// The signal comes when the thread that forked ends, even if the rest of its process lives on.
static void parent_death(void) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  usleep(700000);
}

static void exit_7(void) { exit(7); }
REAL void after_exec(void) { spin(100); }

REAL void *before_exec(void *unused) {
  spin(100);
  execl(self, self, "after_exec", NULL);
  abort();
}

static void thread_exec(void) {
  pthread_t thread;
  WANT(pthread_create(&thread, NULL, before_exec, NULL) == 0);
  for (;;) spin(1);
}

static void *brief_thread(void *unused) { return unused; }

// Keeps a tracer busy with every kind of stop until stdin closes, and then says that it came through.
static void churn(void) {
  puts("started"), fflush(stdout);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = count}, NULL);
  WANT(epoll_ctl(epoll, EPOLL_CTL_ADD, 0, &(struct epoll_event){EPOLLIN}) == 0);
  for (int round = 1, status;; round++) {
    pthread_t thread;
    WANT(raise(SIGUSR1) == 0 && handled == round);
    WANT(pthread_create(&thread, NULL, brief_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);
    if (fork() == 0) execl(self, self, "exit_7", NULL), _exit(1);
    int ready = epoll_wait(epoll, &event, 1, 2);
    WANT(ready >= 0);
    WANT(wait(&status) > 0 && WEXITSTATUS(status) == 7);
    spin(1);
    if (ready > 0) break;
  }
  puts("unharmed");
}

int main(int argc, char **argv) {
#define CHECK(name) {#name, name}
  struct {
    char *name;
    void (*run)(void);
  } checks[] = {CHECK(timeouts), CHECK(races),  CHECK(signals),    CHECK(pipe_write),  CHECK(job_control),
                CHECK(vforks),   CHECK(exit_7), CHECK(after_exec), CHECK(thread_exec), CHECK(churn),
                CHECK(parent_death), CHECK(bystander)};
  self = argv[0];
  epoll = epoll_create1(EPOLL_CLOEXEC);
  alarm(60);
  for (unsigned i = 0; i < sizeof checks / sizeof *checks; i++)
    if (strcmp(argv[1], checks[i].name) == 0) return checks[i].run(), 0;
  errx(2, "no such check");
}
