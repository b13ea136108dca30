// exacting CALLS KB THREADS [SIGCHLD] makes system calls that a pending signal would change, under KB of stack, and checks every
// result and every byte. Meanwhile it gets SIGWINCH and its children exit, both of which it ignores. It fails at the first difference.
// With the last argument it blocks SIGCHLD, which leaves the main thread as the only one that ignored signals are sent to.
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "spin.h"

#define WANT(fact) ((fact) ? (void)0 : err(1, "%s: not so: %s; errno", __func__, #fact))
#define GIVES(call, want)                                                         \
  do {                                                                            \
    long got = (call);                                                            \
    if (got != (long)(want)) err(1, "%s gave %ld, not %ld; errno", #call, got, (long)(want)); \
  } while (0)

// Every stream repeats this block, so a byte that is lost or sent twice shows at the other end.
enum { SIZE = 24 << 10, PACKETS = 8, LEAST_READ = 200, NAP_US = 100, MOST_THREADS = 4 };
static unsigned char block[SIZE];
static long calls_each;
static int depth, peers;

typedef struct {
  int pipe, local, tcp, packets, terminal;                 // to be written
  int from_local, from_tcp, from_packets, patient, keyboard; // to be read
  int random, zero, file, copy, epoll, signals, silent, folder, relay[2], ring;
  long folder_size;
  struct io_uring_params about_ring;
  char *queues;
  struct io_uring_sqe *request;
  unsigned char room[SIZE];
} files;

static long long now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

// The peers use small calls in loops, and take any result.
static void drain(int fd) {
  unsigned char got[4096];
  long n, at = 0;
  while ((n = read(fd, got, sizeof got < SIZE - at ? sizeof got : SIZE - at)) > 0) {
    if (memcmp(got, block + at, n)) errx(1, "the bytes that arrive are not those that were sent");
    at = (at + n) % SIZE;
  }
  _exit(at != 0);
}

static void feed_in(int fd, long piece, long period) {
  signal(SIGPIPE, SIG_IGN);
  for (long n, at = 0; (n = write(fd, block + at, piece < period - at ? piece : period - at)) > 0;) at = (at + n) % period;
  _exit(0);
}

static void feed(int fd) { feed_in(fd, 3000, SIZE); }

static void feed_packets(int fd) { feed_in(fd, SIZE / PACKETS, SIZE); }

static void type_on_request(int fd) {
  for (char request; read(fd, &request, 1) == 1;)
    for (int at = 0; at < LEAST_READ; at += LEAST_READ / 4) WANT(write(fd, block + at, LEAST_READ / 4) == LEAST_READ / 4), sched_yield();
  _exit(0);
}

// with_peer returns the first of two ends, and has a child serve the second.
static int with_peer(int ends[2], void (*serve)(int)) {
  if (peers++, fork() == 0) {
    dup2(ends[1], 0);
    for (int fd = 3; fd < 256; fd++) close(fd);
    serve(0);
  }
  close(ends[1]);
  return ends[0];
}

static int *small(int ends[2]) {
  int size = 4096;
  for (int i = 0; i < 2; i++) setsockopt(ends[i], SOL_SOCKET, SO_SNDBUF, &size, sizeof size);
  return ends;
}

static int *local_pair(int ends[2]) { return WANT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0), small(ends); }

static int *packet_pair(int ends[2]) { return WANT(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0), small(ends); }

// A guest has no network, not even loopback.
static int *tcp_pair(int ends[2]) {
  struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(listener, (void *)&address, size) || listen(listener, 1) || getsockname(listener, (void *)&address, &size) ||
      connect(ends[0] = socket(AF_INET, SOCK_STREAM, 0), (void *)&address, size))
    return local_pair(ends);
  ends[1] = accept(listener, NULL, NULL);
  close(listener);
  return ends;
}

static int *terminal_pair(int ends[2], int least_read) {
  struct termios mode;
  WANT((ends[1] = posix_openpt(O_RDWR | O_NOCTTY)) >= 0 && unlockpt(ends[1]) == 0);
  WANT((ends[0] = open(ptsname(ends[1]), O_RDWR | O_NOCTTY)) >= 0 && tcgetattr(ends[0], &mode) == 0);
  cfmakeraw(&mode);
  mode.c_cc[VMIN] = least_read;
  WANT(tcsetattr(ends[0], TCSANOW, &mode) == 0);
  return ends;
}

static void open_all(files *f) {
  int ends[2];
  WANT(pipe(ends) == 0 && fcntl(ends[0], F_SETPIPE_SZ, 8192) > 0);
  f->pipe = with_peer((int[]){ends[1], ends[0]}, drain);
  f->local = with_peer(local_pair(ends), drain);
  f->tcp = with_peer(tcp_pair(ends), drain);
  f->terminal = with_peer(terminal_pair(ends, 1), drain);
  f->from_local = with_peer(local_pair(ends), feed);
  f->from_tcp = with_peer(tcp_pair(ends), feed);
  f->keyboard = with_peer(terminal_pair(ends, LEAST_READ / 4), type_on_request);
  f->packets = with_peer(packet_pair(ends), drain);
  f->from_packets = with_peer(packet_pair(ends), feed_packets);
  f->patient = with_peer(local_pair(ends), feed);
  WANT(setsockopt(f->patient, SOL_SOCKET, SO_RCVLOWAT, &(int){SIZE}, sizeof(int)) == 0 && pipe(f->relay) == 0);
  // Even a listing that a stop has cut short has the right size when it is read to its end.
  f->folder = open("/proc/self", O_RDONLY);
  for (long n; (n = syscall(SYS_getdents64, f->folder, f->room, SIZE)) > 0;) f->folder_size += n;
  // A container or a setting may forbid io_uring.
  if ((f->ring = syscall(SYS_io_uring_setup, 1, &f->about_ring)) >= 0) {
    f->queues = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, f->ring, IORING_OFF_SQ_RING);
    f->request = mmap(NULL, sizeof *f->request, PROT_READ | PROT_WRITE, MAP_SHARED, f->ring, IORING_OFF_SQES);
  }
  f->random = open("/dev/urandom", O_RDONLY), f->zero = open("/dev/zero", O_RDONLY);
  f->file = memfd_create("block", 0), f->copy = memfd_create("copy", 0);
  for (int i = 0; i < 4; i++) GIVES(write(f->file, block, SIZE), SIZE);
  f->epoll = epoll_create1(0);
  sigset_t all;
  sigfillset(&all);
  sigdelset(&all, SIGWINCH), sigdelset(&all, SIGCHLD);
  f->signals = signalfd(-1, &all, SFD_NONBLOCK);
  f->silent = local_pair(ends)[0];
  WANT(setsockopt(f->silent, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 1000}, sizeof(struct timeval)) == 0);
}

static void close_all(files *f) {
  tcdrain(f->terminal);
  for (int *fd = &f->pipe; fd <= &f->keyboard; fd++) close(*fd);
}

#define THIRDS(bytes) {{(bytes), 1000}, {(bytes) + 1000, SIZE - 9000}, {(bytes) + SIZE - 8000, 8000}}
#define ARRIVES(call) (memset(f->room, 0, SIZE), ({ GIVES(call, SIZE); }), WANT(memcmp(f->room, block, SIZE) == 0))

static void pipe_write(files *f) { GIVES(write(f->pipe, block, SIZE), SIZE); }
static void pipe_writev(files *f) { GIVES(writev(f->pipe, (struct iovec[])THIRDS(block), 3), SIZE); }
static void local_send(files *f) { GIVES(send(f->local, block, SIZE, 0), SIZE); }
static void local_sendmsg(files *f) { GIVES(sendmsg(f->local, &(struct msghdr){.msg_iov = (struct iovec[])THIRDS(block), .msg_iovlen = 3}, 0), SIZE); }
static void local_sendfile(files *f) { GIVES(sendfile(f->local, f->file, &(off_t){0}, SIZE), SIZE); }
static void tcp_write(files *f) { GIVES(write(f->tcp, block, SIZE), SIZE); }
static void terminal_write(files *f) { GIVES(write(f->terminal, block, SIZE), SIZE); }
static void local_waitall(files *f) { ARRIVES(recv(f->from_local, f->room, SIZE, MSG_WAITALL)); }

static void tcp_waitall(files *f) {
  struct msghdr message = {.msg_iov = (struct iovec[])THIRDS(f->room), .msg_iovlen = 3};
  ARRIVES(recvmsg(f->from_tcp, &message, MSG_WAITALL));
}

static void patient_read(files *f) { ARRIVES(read(f->patient, f->room, SIZE)); }

static void local_splice(files *f) {
  GIVES(write(f->relay[1], block, SIZE), SIZE);
  GIVES(splice(f->relay[0], NULL, f->local, NULL, 2 * SIZE, 0), SIZE);
}

static struct mmsghdr *in_packets(unsigned char *bytes) {
  static __thread struct iovec parts[PACKETS];
  static __thread struct mmsghdr packets[PACKETS];
  for (int i = 0; i < PACKETS; i++) {
    parts[i] = (struct iovec){bytes + i * (SIZE / PACKETS), SIZE / PACKETS};
    packets[i].msg_hdr = (struct msghdr){.msg_iov = &parts[i], .msg_iovlen = 1};
  }
  return packets;
}

static void packets_out(files *f) { GIVES(sendmmsg(f->packets, in_packets(block), PACKETS, 0), PACKETS); }
static void packets_in(files *f) { ARRIVES(recvmmsg(f->from_packets, in_packets(f->room), PACKETS, 0, NULL) * (SIZE / PACKETS)); }
static void folder_read(files *f) { lseek(f->folder, 0, SEEK_SET), ({ GIVES(syscall(SYS_getdents64, f->folder, f->room, SIZE), f->folder_size); }); }

static void file_copy(files *f) {
  off64_t from = 0, to = 0;
  GIVES(syscall(SYS_copy_file_range, f->file, &from, f->copy, &to, 4 * SIZE, 0), 4 * SIZE);
}

// The call's result is the same whether or not it has waited, so only the queue shows.
static void ring_wait(files *f) {
  if (f->ring < 0) return;
#define AT(offset) (*(volatile unsigned *)(f->queues + f->about_ring.offset))
  struct __kernel_timespec nap = {0, NAP_US * 1000};
  *f->request = (struct io_uring_sqe){.opcode = IORING_OP_TIMEOUT, .addr = (uintptr_t)&nap, .len = 1};
  __sync_synchronize(), AT(sq_off.tail)++;
  GIVES(syscall(SYS_io_uring_enter, f->ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0), 1);
  WANT(AT(cq_off.tail) == AT(cq_off.head) + 1);
  AT(cq_off.head)++;
}

static void terminal_read(files *f) {
  GIVES(write(f->keyboard, "?", 1), 1);
  for (int at = 0; at < LEAST_READ; at += LEAST_READ / 4) GIVES(read(f->keyboard, f->room + at, LEAST_READ / 4), LEAST_READ / 4);
  WANT(memcmp(f->room, block, LEAST_READ) == 0);
}

// A part that was never filled would keep its zeros.
static int is_random(unsigned char *bytes) {
  for (int at = 0; at < SIZE; at += 512)
    if (!memcmp(bytes + at, (char[16]){0}, 16)) return 0;
  return memset(bytes, 0, SIZE), 1;
}

static void random_read(files *f) { memset(f->room, 0, SIZE), ({ GIVES(read(f->random, f->room, SIZE), SIZE); }), WANT(is_random(f->room)); }
static void random_call(files *f) { memset(f->room, 0, SIZE), ({ GIVES(syscall(SYS_getrandom, f->room, SIZE, 0), SIZE); }), WANT(is_random(f->room)); }

static void zero_readv(files *f) {
  memset(f->room, 1, SIZE);
  GIVES(readv(f->zero, (struct iovec[])THIRDS(f->room), 3), SIZE);
  WANT(memchr(f->room, 1, SIZE) == NULL);
}

static void file_sendfile(files *f) {
  off_t offset = 0;
  lseek(f->copy, 0, SEEK_SET);
  GIVES(sendfile(f->copy, f->file, &offset, 4 * SIZE), 4 * SIZE);
  WANT(offset == 4 * SIZE && lseek(f->copy, 0, SEEK_CUR) == 4 * SIZE);
}

#define TIMES_OUT(outcome, us)                  \
  do {                                          \
    long long start = now_ns();                 \
    WANT(outcome);                              \
    WANT(now_ns() - start >= (us) * 1000LL);    \
  } while (0)

static void epoll_timeout(files *f) { TIMES_OUT(epoll_wait(f->epoll, &(struct epoll_event){0}, 1, 1) == 0, 1000); }
static void sleep_timeout(files *f) { TIMES_OUT(usleep(NAP_US) == 0, NAP_US); }
static void socket_timeout(files *f) { TIMES_OUT(recv(f->silent, f->room, 1, 0) < 0 && errno == EAGAIN, 0 /* it counts in ticks */); }

static sigset_t blocked;

// No signal arrives that the program did not send, and none that it sent is lost.
static void signal_timeout(files *f) { TIMES_OUT(sigtimedwait(&blocked, NULL, &(struct timespec){0, NAP_US * 1000}) < 0 && errno == EAGAIN, NAP_US); }

static void own_signals(files *f) {
  struct signalfd_siginfo info[4];
  sigset_t mask;
  WANT(syscall(SYS_tgkill, getpid(), gettid(), SIGURG) == 0);
  GIVES(read(f->signals, info, sizeof info), sizeof *info);
  WANT(info->ssi_signo == SIGURG && info->ssi_pid == (uint32_t)getpid());
  WANT(pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, SIGURG) && !sigismember(&mask, SIGWINCH));
}

static void child_exits(files *f) {
  static __thread pid_t last;
  int status;
  if (last) WANT(waitpid(last, &status, 0) == last && status == 7 << 8);
  if ((last = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)) == 0) usleep(NAP_US), _exit(7);
}

static const struct {
  void (*run)(files *);
  int period; // in rounds
} checks[] = {
    {pipe_write, 1}, {pipe_writev, 1}, {local_send, 1}, {local_sendmsg, 1}, {local_sendfile, 1}, {local_splice, 2},
    {tcp_write, 1}, {terminal_write, 4}, {packets_out, 2}, {packets_in, 2}, {local_waitall, 1}, {tcp_waitall, 1},
    {patient_read, 2}, {terminal_read, 2}, {random_read, 1}, {random_call, 1}, {zero_readv, 1}, {file_sendfile, 1},
    {file_copy, 2}, {folder_read, 1}, {own_signals, 1}, {ring_wait, 4}, {epoll_timeout, 8}, {sleep_timeout, 4},
    {signal_timeout, 4}, {socket_timeout, 64}, {child_exits, 8},
};

REAL void make_calls(files *f) {
  for (long round = 0, calls = 0; calls < calls_each; round++)
    for (unsigned i = 0; i < sizeof checks / sizeof *checks; i++) {
      if (round % checks[i].period) continue;
      for (int j = 0; j < 5000; j++) __asm__ volatile("" : "+r"(j));
      checks[i].run(f), calls++;
    }
}

REAL void descend(int kilobytes, files *f) {
  char frame[1024];
  __asm__ volatile("" : : "r"(frame) : "memory");
  if (kilobytes > 0) descend(kilobytes - 1, f);
  else make_calls(f);
  __asm__ volatile("" : : "r"(frame) : "memory");
}

static pthread_barrier_t together;

// While a thread starts or ends it blocks all signals, and then even a plain run would be woken for those that it ignores.
static void *work(void *f) {
  pthread_barrier_wait(&together);
  descend(depth, f);
  pthread_barrier_wait(&together);
  return NULL;
}

int main(int argc, char **argv) {
  static files all[MOST_THREADS];
  pthread_t others[MOST_THREADS];
  int threads = atoi(argv[3]), status;
  calls_each = atol(argv[1]) / threads, depth = atoi(argv[2]);
  for (int i = 0; i < SIZE; i++) block[i] = i * 31 + i / 251;
  sigemptyset(&blocked), sigaddset(&blocked, SIGURG), sigaddset(&blocked, SIGUSR1), sigaddset(&blocked, SIGPROF);
  sigprocmask(SIG_BLOCK, &blocked, NULL);
  sigset_t child;
  sigemptyset(&child), sigaddset(&child, SIGCHLD);
  if (argc > 4) sigprocmask(SIG_BLOCK, &child, NULL);
  puts("started"), fflush(stdout);

  pid_t parent = getpid(), pest = fork();
  if (pest == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (usleep(500), kill(parent, SIGWINCH) == 0) {}
    _exit(0);
  }
  for (int i = 0; i < threads; i++) open_all(&all[i]);
  pthread_barrier_init(&together, NULL, threads);
  for (int i = 1; i < threads; i++) WANT(pthread_create(&others[i], NULL, work, &all[i]) == 0);
  work(&all[0]);
  for (int i = 0; i < threads; i++) i && pthread_join(others[i], NULL), close_all(&all[i]);
  kill(pest, SIGKILL);
  for (pid_t child; (child = wait(&status)) > 0;) {
    if (child != pest && status != 7 << 8) WANT(status == 0 && peers--);
  }
  WANT(peers == 0);
  printf("no difference in %ld calls\n", calls_each * threads);
}
