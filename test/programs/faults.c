// Touches 150,000 new pages in many and 50,000 in few, taking turns.
#include <err.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

INLINED void touch(long pages) {
  long page = sysconf(_SC_PAGESIZE);
  volatile char *memory = mmap(NULL, pages * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) err(1, "mmap");
  madvise((void *)memory, pages * page, MADV_NOHUGEPAGE);
  for (long i = 0; i < pages; i++) memory[i * page];
  munmap((void *)memory, pages * page);
}

REAL void many(void) { touch(7500); }
REAL void few(void) { touch(2500); }
REAL void none(void) { spin(10); }

int main(void) {
  thread_ns();  // the first call faults in the clock's code
  for (int i = 0; i < 20; i++) many(), few(), none();
  return 0;
}
