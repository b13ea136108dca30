// A small JIT for x86-64. It puts two functions at one address in turn, and calls
// each from a native function of its own, so a stack shows which name is right.
//
// usage: jit map|dump|tsc|silent|fork [unread|park]
// With park, it stays in its nap.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <x86intrin.h>

#include "spin.h"

// push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret
static const char framed[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
// push %rbp; xor %ebp,%ebp; nop; call *%rdi; pop %rbp; ret. Only its table leads out of it.
static const char frameless[] = "\x55\x31\xed\x90\xff\xd7\x5d\xc3";
enum { size = 8 };
static const unsigned char eh_frame[] = {
    20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1, 0, 0,  // CIE
    24, 0, 0, 0, 28, 0, 0, 0, 256 - size - 32, 0xff, 0xff, 0xff, size, 0, 0, 0, 0,               // FDE
    0x41, 0x0e, 16, 0x86, 2, 0x46, 0x0e, 8, 0xc6, 0, 0, 0, 0, 0, 0};

static int file = -1, watch = -1, dump, tsc, park;
static char *page;

static void put(int kind, const void *body, size_t length, const void *more, size_t more_length) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  struct { uint32_t kind, size; uint64_t time; char body[256]; } r = {
      kind, 16 + length + more_length, tsc ? __rdtsc() : now.tv_sec * 1000000000ULL + now.tv_nsec};
  memcpy(r.body, body, length);
  memcpy(r.body + length, more, more_length);
  if (write(file, &r, r.size) != r.size) exit(1);
}

static void announce(char *at, const char *name, uint64_t index) {
  if (!dump) {
    if (file >= 0) dprintf(file, "%lx %x %s\n", (uintptr_t)at, size, name);
    return;
  }
  uint64_t lines[] = {(uintptr_t)at, 1, (uintptr_t)at, 40 + index};
  put(2, lines, sizeof lines, "toy.src", 8);
  uint64_t unwinding[] = {sizeof eh_frame, 0, 0};
  put(4, unwinding, sizeof unwinding, eh_frame, sizeof eh_frame);
  uint64_t load[] = {0, (uintptr_t)at, (uintptr_t)at, size, index};
  char rest[64];
  memcpy(stpcpy(rest, name) + 1, frameless, size);
  put(0, load, sizeof load, rest, strlen(name) + 1 + size);
}

// Without times in the file, a name is sure only between two of the profiler's looks at it.
static void await_reader(void) {
  char events[4096];
  for (int looks = 0; watch >= 0 && looks < 2; looks++) {
    while (read(watch, events, sizeof events) > 0) {}
    announce(page + 2048, "filler", 9);
    while (read(watch, events, sizeof events) <= 0) spin(1);
  }
}

REAL void work(void) {
  await_reader();
  spin(40);
  await_reader();
}

REAL void nap(void) {
  if (park) puts("ready"), fflush(stdout);
  usleep(park ? 100000000 : 150000);
}

typedef void (*generated)(void (*)(void));
#define CALLER(name, callee) REAL void name(char *at) { ((generated)at)(callee); __asm__ volatile(""); }
CALLER(run_alpha, work)
CALLER(run_beta, work)
CALLER(run_moved, work)
CALLER(run_child, work)
CALLER(run_nap, nap)

static void map_page(int flags) {
  page = mmap(page, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  for (int at = 0; at < 4096; at += size) memcpy(page + at, dump ? frameless : framed, size);
}

int main(int argc, char **argv) {
  alarm(120);
  park = argc > 2 && !strcmp(argv[2], "park");
  tsc = !strcmp(argv[1], "tsc");
  dump = tsc || !strcmp(argv[1], "dump");
  char path[64];
  sprintf(path, dump ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
  if (strcmp(argv[1], "silent")) file = open(path, O_RDWR | O_CREAT | O_TRUNC, 0644);
  if (dump) {
    uint32_t header[10] = {0x4a695444, 1, 40, 62, 0, getpid(), 0, 0, tsc};
    if (write(file, header, 40) != 40) return 1;
    mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
  }
  if (argc == 2 && (tsc || !strcmp(argv[1], "map"))) inotify_add_watch(watch = inotify_init1(IN_NONBLOCK), path, IN_ACCESS);
  puts(path);
  fflush(stdout);

  map_page(0);
  announce(page, "alpha", 1);
  if (!strcmp(argv[1], "fork")) {
    if (fork() == 0) run_child(page);
    wait(0);
    return 0;
  }
  map_page(MAP_FIXED);
  run_alpha(page);
  announce(page, "beta", 2);
  run_beta(page);
  run_nap(page);
  if (dump) {
    uint64_t move[] = {0, (uintptr_t)page + 64, (uintptr_t)page, (uintptr_t)page + 64, size, 2};
    put(1, move, sizeof move, "", 0);
    run_moved(page + 64);
  }
}
