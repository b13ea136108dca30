// Runs the shapes of code that JITs generate, from anonymous memory. Each takes a function to call.
#include <string.h>
#include <sys/mman.h>

__asm__(
    ".section .rodata\n"
    ".type begin, @function; .type unclear, @function; .type realigns, @function\n"
    "begin:\n"
    "pushes: push %rbx; push %r12; mov $2, %ebx; 1: dec %ebx; jnz 1b; pop %r12; pop %rbx; ret\n"
    "makes_room: sub $40, %rsp; nop; add $40, %rsp; ret\n"
    "calls: push %rbx; call *%rdi; pop %rbx; ret\n"
    "saves_fp: push %rbp; call *%rdi; pop %rbp; ret\n"
    "uses_fp: push %rbx; push %rbp; push %rbx; xor %ebp, %ebp; call *%rdi; pop %rbx; pop %rbp; pop %rbx; ret\n"
    "framed: push %rbp; mov %rsp, %rbp; sub $64, %rsp; call *%rdi; mov %rbp, %rsp; pop %rbp; ret\n"
    "as_the_jvm: sub $56, %rsp; mov %rbp, 48(%rsp); mov %rsp, %rbp; add $48, %rbp; call *%rdi; add $48, %rsp; pop %rbp; ret\n"
    "nests: push %rbp; mov %rsp, %rbp; call calls; call pushes; call passes_on; pop %rbp; ret\n"
    "passes_on: push %rbx; pop %rbx; jmp makes_room\n"
    // From here on, the code does not tell at each instruction where the caller is.
    "unclear:\n"
    "lifts_return: pop %rcx; nop; push %rcx; ret\n"
    "resolves: push %rdi; call *%rdi; pop %rdi; jmp *%rdi\n"
    "realigns: push %rbx; mov %rsp, %rbx; and $-64, %rsp; call *%rdi; mov %rbx, %rsp; pop %rbx; ret\n"
    "end:\n"
    ".text");

#define LABEL(name) extern const char name[] __attribute__((visibility("hidden")));
#define CLEAR(X) X(pushes) X(makes_room) X(calls) X(saves_fp) X(uses_fp) X(framed) X(as_the_jvm) X(nests)
#define UNCLEAR(X) X(lifts_return) X(resolves) X(realigns)
#define ITEM(name) name,
LABEL(begin) LABEL(end) CLEAR(LABEL) UNCLEAR(LABEL)

// They leave return addresses behind, for the next frames to hold as stale words.
__attribute__((noipa)) void dirty(int depth) {
  if (depth) dirty(depth - 1);
  __asm__ volatile("");
}
__attribute__((noipa)) void callee(void) { dirty(3); }

__attribute__((noipa)) void run(char *code) {
  dirty(8);
  ((void (*)(void (*)(void)))code)(callee);
  __asm__ volatile("");
}

int main(void) {
  const char *shapes[] = {CLEAR(ITEM) UNCLEAR(ITEM)};
  char *page = mmap((void *)0x50000000, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  memcpy(page, begin, end - begin);
  for (unsigned i = 0; i < sizeof shapes / sizeof *shapes; i++) run(page + (shapes[i] - begin));
}
