// bareclock -- PROGRAM ARG... runs a program under the least that a profiler of threads can open:
// a 1000 Hz cpu-clock event that each thread inherits, and whose samples go nowhere.
#include <err.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
  struct perf_event_attr clock = {
      .size = sizeof clock, .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK, .sample_period = 1000000,
      .inherit = 1, .disabled = 1, .enable_on_exec = 1, .exclude_kernel = 1,
  };
  if (syscall(SYS_perf_event_open, &clock, 0, -1, -1, PERF_FLAG_FD_CLOEXEC) < 0) err(1, "perf_event_open");
  if (fork() == 0) {
    execvp(argv[2], argv + 2);
    err(127, "%s", argv[2]);
  }
  int status;
  return wait(&status) < 0 || status != 0;
}
