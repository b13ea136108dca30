// forks COUNT MS [PROGRAM ARG...] starts COUNT children in turn. Each works for MS and then runs PROGRAM, if any.
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

REAL void in_child(int ms) { spin(ms); }

REAL void in_parent(void) { spin(100); }

int main(int argc, char **argv) {
  for (int count = atoi(argv[1]), status; count > 0; count--) {
    if (fork() == 0) {
      if (atoi(argv[2])) in_child(atoi(argv[2]));
      if (argc > 3) execv(argv[3], argv + 3);
      _exit(argc > 3);
    }
    if (wait(&status) < 0 || status != 0) return 1;
  }
  in_parent();
  return 0;
}
