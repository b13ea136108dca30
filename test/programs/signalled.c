// Survives every signal that would end it, but for those that skink answers to itself, and prints how often each came.
// Whoever leads its process group stands in for it: skink, or in a plain run the program.
//
// usage: signalled group|leader|queued
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static volatile int counts[NSIG], values[NSIG];

static void count(int sig, siginfo_t *info, void *context) {
  counts[sig]++;
  if (info->si_code == SI_QUEUE) values[sig] = info->si_value.sival_int;
}

static void have_sent_to_leader(int sig, int queued) {
  if (fork() == 0) _exit(queued ? sigqueue(getpgrp(), sig, (union sigval){.sival_int = 100 + sig}) : kill(getpgrp(), sig));
  wait(NULL);
  while (!counts[sig]) usleep(1000);
}

REAL void afterwards(void) { spin(100); }

int main(int argc, char **argv) {
  int signals[NSIG] = {SIGILL,    SIGTRAP, SIGABRT, SIGBUS,    SIGFPE,  SIGSEGV, SIGPIPE, SIGALRM,
                       SIGSTKFLT, SIGXCPU, SIGXFSZ, SIGVTALRM, SIGPROF, SIGIO,   SIGPWR,  SIGSYS}, n = 16;
  for (int sig = SIGRTMIN; sig <= SIGRTMAX; sig++) signals[n++] = sig;
  for (int i = 0; i < n; i++) sigaction(signals[i], &(struct sigaction){.sa_sigaction = count, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);

  for (int i = 0; i < n - 1; i++) {
    if (strcmp(argv[1], "group"))
      have_sent_to_leader(signals[i], !strcmp(argv[1], "queued"));
    else
      for (int times = 0; times < 5; times++) kill(0, signals[i]);
  }
  have_sent_to_leader(SIGRTMAX, 0);  // it follows any that were doubled
  afterwards();
  for (int i = 0; i < n; i++) printf("signal %d came %d times, with %d\n", signals[i], counts[signals[i]], values[signals[i]]);
}
