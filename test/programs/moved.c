// Puts a copy of its code in anonymous memory at the same address, as programs do to get huge pages, and then works or waits.
//
// usage: moved work|park
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

extern char _init[], etext[];

REAL void inner(int park) {
  if (park) puts("ready"), fflush(stdout), sleep(100);
  spin(100);
}

REAL void outer(int park) {
  inner(park);
  __asm__ volatile("");
}

int main(int argc, char **argv) {
  uintptr_t page = getpagesize(), start = (uintptr_t)_init & -page, size = ((uintptr_t)etext - start + page - 1) & -page;
  char *copy = mmap(0, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(copy, (void *)start, size);
  __builtin___clear_cache(copy, copy + size);
  if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == MAP_FAILED) return 1;
  if (mprotect((void *)start, size, PROT_READ | PROT_EXEC)) return 1;
  outer(!strcmp(argv[1], "park"));
}
