/* Prints each OpenMP thread's mask, and how many pages of a new buffer each NUMA node has. */
#define _GNU_SOURCE
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void) {
  enum { PAGES = 64, PAGE = 4096 };
  int pages[4] = {0};
  char *buffer = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memset(buffer, 1, PAGES * PAGE);
  for (int i = 0; i < PAGES; i++) {
    int node = 0;
    syscall(SYS_get_mempolicy, &node, NULL, 0, buffer + i * PAGE, 3 /* MPOL_F_NODE | MPOL_F_ADDR */);
    pages[node]++;
  }
#pragma omp parallel for ordered schedule(static, 1)
  for (int thread = 0; thread < omp_get_max_threads(); thread++) {
    cpu_set_t mask;
    sched_getaffinity(0, sizeof mask, &mask);
#pragma omp ordered
    for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++)
      if (CPU_ISSET(cpu, &mask)) printf(seen++ ? "+%d" : "@%d", cpu);
  }
  printf(" pages %d %d %d %d\n", pages[0], pages[1], pages[2], pages[3]);
  return 0;
}
