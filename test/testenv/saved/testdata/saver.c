// Saves its own events and stacks as perf would, each sample after the frames that it must have.
// usage: saver FILE PLUGIN_A PLUGIN_B SUCCESSOR. With -DSUCCESSOR it is the program that the child becomes.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))
enum { STACK_COPY = 32768, RECORD_FRAMES = 1000 };

static int file;
static uint64_t stack_end;
static char record[STACK_COPY + 1024];
static size_t length;

static void put(const void *bytes, size_t n) { memcpy(record + length, bytes, n), length += n; }
static void word(uint64_t value) { put(&value, 8); }
static void pair(uint32_t low, uint32_t high) { word(low | (uint64_t)high << 32); }
static void text(const char *s) { put(s, strlen(s)), put("\0\0\0\0\0\0\0", 8 - length % 8); }
static void begin(void) { length = sizeof(struct perf_event_header); }

static void origin(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  pair(getpid(), getpid()), word(now.tv_sec * 1000000000ULL + now.tv_nsec);
}

static void end(uint32_t type, uint16_t misc) {
  if (type != PERF_RECORD_SAMPLE) origin();
  memcpy(record, &(struct perf_event_header){type, misc | PERF_RECORD_MISC_USER, length}, 8);
  if (write(file, record, length) != (ssize_t)length) abort();
}

static void save_task(uint32_t type) {
  begin(), pair(getpid(), getppid()), pair(getpid(), getppid()), word(0), end(type, 0);
}

// save_maps saves the executable mappings whose path contains part.
static void save_maps(const char *part) {
  FILE *maps = fopen("/proc/self/maps", "r");
  for (char line[4400], mode[5], path[4096]; fgets(line, sizeof line, maps);) {
    uint64_t from, to, offset, inode;
    uint32_t major, minor;
    if (sscanf(line, "%lx-%lx %4s %lx %x:%x %lu %4095[^\n]", &from, &to, mode, &offset, &major, &minor, &inode, path) != 8) continue;
    if (!strcmp(path, "[stack]")) stack_end = to;
    if (mode[2] != 'x' || !strstr(path, part)) continue;
    begin(), pair(getpid(), getpid()), word(from), word(to - from), word(offset);
    pair(major, minor), word(inode), word(0), word(0), text(path), end(PERF_RECORD_MMAP2, 0);
  }
  fclose(maps);
}

static void save_exec(const char *path, const char *name) {
  file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  begin(), pair(getpid(), getpid()), text(name), end(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC);
  save_maps("/");
}

FRAME static void sample(const char *frames) {
  static const int registers[] = {REG_RBX, REG_RBP, REG_RSP, REG_RIP, REG_R12, REG_R13, REG_R14, REG_R15};
  static ucontext_t context;
  begin(), text(frames), end(RECORD_FRAMES, 0);
  getcontext(&context);
  uint64_t sp = context.uc_mcontext.gregs[REG_RSP], used = stack_end - sp < STACK_COPY ? stack_end - sp : STACK_COPY;
  begin(), origin(), word(PERF_SAMPLE_REGS_ABI_64);
  for (int i = 0; i < 8; i++) word(context.uc_mcontext.gregs[registers[i]]);
  word(STACK_COPY), put((void *)sp, used), length += STACK_COPY - used, word(used), end(PERF_RECORD_SAMPLE, 0);
}

#ifdef SUCCESSOR
FRAME static void after_exec(void) { sample("main;after_exec;sample"); }

int main(int argc, char **argv) {
  save_exec(argv[1], "successor");
  after_exec();
  save_task(PERF_RECORD_EXIT);
}
#else
FRAME static void recurse(int depth) { depth ? recurse(depth - 1) : sample("main;recurse;recurse;recurse;sample"); }

#define TEN(text) text text text text text text text text text text
FRAME static void descend(int depth) { depth ? descend(depth - 1) : sample("main;" TEN(TEN("descend;")) "sample"); }

FRAME static void grown(int size) {
  volatile char room[size];
  room[0] = 0;
  sample("main;grown;sample");
}

FRAME static void too_deep(void) {
  volatile char room[2 * STACK_COPY];
  room[0] = 0;
  sample("[incomplete stack];too_deep;sample");
}

FRAME static void handler(int number) { sample("main;trapped;libc;handler;sample"); }
FRAME static void trapped(void) { __asm__ volatile("int3"); }

// visit returns where the plugin's entry was.
FRAME static void *visit(const char *path, const char *frames) {
  void *plugin = dlopen(path, RTLD_NOW);
  void (*enter)(void (*)(const char *), const char *) = dlsym(plugin, "enter");
  save_maps(strrchr(path, '/'));
  enter(sample, frames);
  dlclose(plugin);
  return enter;
}

FRAME static void child(char **argv) {
  save_task(PERF_RECORD_FORK);
  sample("main;child;sample");
  execv(argv[4], argv);
}

FRAME static void parent(void) {
  int status;
  if (wait(&status) < 0 || status != 0) abort();
  sample("main;parent;sample");
}

int main(int argc, char **argv) {
  save_exec(argv[1], "saver");
  recurse(2);
  descend(99);
  grown(100 * argc);
  too_deep();
  signal(SIGTRAP, handler);
  trapped();
  void *first = visit(argv[2], "main;visit;enter;in_a;sample");
  if (visit(argv[3], "main;visit;enter;in_b;sample") != first || visit(argv[2], "main;visit;enter;in_a;sample") != first) {
    fputs("the plugins did not share an address\n", stderr);
    return 1;
  }
  fork() ? parent() : child(argv);
  save_task(PERF_RECORD_EXIT);
}
#endif
