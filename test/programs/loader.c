// Takes steps from its arguments: load PATH, load-and-delete PATH, call, unload, work, delete PATH,
// rename FROM TO, overwrite FROM TO.
// Each load prints the address at which the library landed.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "spin.h"

static void *library;
static void (*entry)(void);

static void load(const char *path) {
  Dl_info info;
  if (!(library = dlopen(path, RTLD_NOW)) || !(entry = dlsym(library, "entry"))) errx(1, "%s", dlerror());
  dladdr(entry, &info);
  printf("%p\n", info.dli_fbase);
}

static int is_stopped(pid_t pid) {
  char path[32], state = 0;
  snprintf(path, sizeof path, "/proc/%d/stat", pid);
  FILE *stat = fopen(path, "r");
  if (!stat || fscanf(stat, "%*d %*s %c", &state) != 1) err(1, "%s", path);
  fclose(stat);
  return state == 'T';
}

// The recorder is held meanwhile, so that it cannot win the race for the file.
static void load_and_delete(const char *path) {
  if (kill(getppid(), SIGSTOP)) err(1, "stop the recorder");
  while (!is_stopped(getppid())) usleep(1000);
  load(path);
  unlink(path);
  kill(getppid(), SIGCONT);
}

// As cp does it: the file keeps its inode.
static int overwrite(const char *from, const char *to) {
  static char bytes[1 << 20];
  int in = open(from, O_RDONLY), out = open(to, O_WRONLY | O_TRUNC);
  ssize_t size = read(in, bytes, sizeof bytes);
  return size <= 0 || write(out, bytes, size) != size || close(in) || close(out);
}

REAL void call(void) { entry(); }

REAL void work(void) { spin(150); }

int main(int argc, char **argv) {
  for (char **arg = argv + 1; *arg;) {
    const char *step = *arg++;
    int failed = 0;
    if (!strcmp(step, "load")) load(*arg++);
    else if (!strcmp(step, "load-and-delete")) load_and_delete(*arg++);
    else if (!strcmp(step, "call")) call();
    else if (!strcmp(step, "unload")) failed = dlclose(library);
    else if (!strcmp(step, "work")) work();
    else if (!strcmp(step, "delete")) failed = unlink(*arg++);
    else if (!strcmp(step, "rename")) failed = rename(arg[0], arg[1]), arg += 2;
    else if (!strcmp(step, "overwrite")) failed = overwrite(arg[0], arg[1]), arg += 2;
    else errx(2, "unknown step %s", step);
    if (failed) err(1, "%s", step);
  }
  return 0;
}
