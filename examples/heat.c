/* Heat spreads along a rod: a small MPI + OpenMP kernel that shows what a binding is worth.
 *
 *   mpicc -O2 -fopenmp -o heat examples/heat.c && mpiexec -n 1 rankbind ./heat [STEPS]
 */
#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { POINTS = 50000 }; /* on each rank, between two halo points */

static double rods[2][POINTS + 2];

int main(int argc, char **argv) {
  int steps = argc > 1 ? atoi(argv[1]) : 2000;
  int provided, rank, size;
  double *now = rods[0], *next = rods[1], heat = 0;

  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int left = (rank + size - 1) % size, right = (rank + 1) % size;
  for (int i = 1; i <= POINTS; i++) now[i] = i % 2 ? 1.5 : 0.5;

  double start = MPI_Wtime();
  for (int step = 0; step < steps; step++) {
    MPI_Sendrecv(&now[1], 1, MPI_DOUBLE, left, 0, &now[POINTS + 1], 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&now[POINTS], 1, MPI_DOUBLE, right, 1, &now[0], 1, MPI_DOUBLE, left, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
#pragma omp parallel for
    for (int i = 1; i <= POINTS; i++) next[i] = now[i] + 0.1 * (now[i - 1] - 2 * now[i] + now[i + 1]);
    double *swap = now;
    now = next;
    next = swap;
  }

  /* The rod is a ring, so its mean temperature stays 1. */
  for (int i = 1; i <= POINTS; i++) heat += now[i] / POINTS / size;
  MPI_Allreduce(MPI_IN_PLACE, &heat, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) printf("%d ranks x %d threads: %.3f s\n", size, omp_get_max_threads(), MPI_Wtime() - start);
  MPI_Finalize();
  return heat < 0.999 || heat > 1.001;
}
