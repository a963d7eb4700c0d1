/* Each rank prints the CPUs that the kernel lets it use after MPI_Init, and its GPUs.
 *
 *   mpicc -o hello examples/hello.c && mpiexec -n 2 rankbind ./hello
 */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_CPUS = 8192 };

int main(int argc, char **argv) {
  static char line[8 * MAX_CPUS];
  const char *lists[] = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"};
  cpu_set_t *mask = CPU_ALLOC(MAX_CPUS);
  size_t bytes = CPU_ALLOC_SIZE(MAX_CPUS);
  int rank, size, length;

  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (mask == NULL || sched_getaffinity(0, bytes, mask) != 0) {
    perror("sched_getaffinity");
    MPI_Abort(MPI_COMM_WORLD, 1);
  }

  length = sprintf(line, "rank %d of %d: CPUs", rank, size);
  for (int cpu = 0; cpu < MAX_CPUS; cpu++)
    if (CPU_ISSET_S(cpu, bytes, mask)) length += sprintf(line + length, " %d", cpu);
  for (int i = 0; i < 3; i++)
    if (getenv(lists[i])) length += sprintf(line + length, ", %s=%.1000s", lists[i], getenv(lists[i]));
  line[length++] = '\n';
  fwrite(line, 1, length, stdout); /* one write, so that the ranks' lines do not mix */

  CPU_FREE(mask);
  return MPI_Finalize();
}
