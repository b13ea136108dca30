// Maps libraries straight out of an archive, as Android's loader does, and calls each one's entry point.
// Arguments: ARCHIVE OFFSET... With WORK defined this is such a library, which needs no relocation.
#ifdef WORK
__attribute__((noipa)) static void WORK(void) {
  char frame[FRAME];
  for (int i = 0; i < 1000000; i++) __asm__ volatile("" : : "r"(frame) : "memory");
}

void entry(void) {
  WORK();
  __asm__ volatile(""); // no tail call
}
#else
#include <err.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

__attribute__((noipa)) void call(void (*entry)(void)) {
  for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) entry();
}

int main(int argc, char **argv) {
  int archive = open(argv[1], O_RDONLY);
  long page = sysconf(_SC_PAGESIZE), room = 1 << 20;
  for (int i = 2; i < argc; i++) {
    off_t offset = atol(argv[i]);
    char *base = mmap(0, room, PROT_READ, MAP_PRIVATE, archive, offset);
    if (base == MAP_FAILED) err(1, "%s", argv[1]);
    ElfW(Ehdr) *header = (void *)base;
    ElfW(Phdr) *segment = (void *)(base + header->e_phoff);
    for (int n = header->e_phnum; n--; segment++) {
      long into = segment->p_vaddr % page;
      if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
          mmap(base + segment->p_vaddr - into, segment->p_filesz + into, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, archive,
               offset + segment->p_offset - into) == MAP_FAILED)
        err(1, "map the code");
    }
    call((void (*)(void))(base + header->e_entry));
  }
  return 0;
}
#endif
