/* Prints the nanoseconds of an MPI call that has nothing to do, and of a range with two fields. */
#include <mpi.h>
#include <rangemark.h>
#include <stdio.h>

RANGEMARK_DEFINE_DOMAIN(bench, "BENCH_ROCTX");

enum { CALLS = 2000000 };

static void publish(const char *name, double start) {
  printf("figure\t%s\t%f\n", name, (MPI_Wtime() - start) * 1e9 / CALLS);
}

int main(int count, char **arguments) {
  double own = 1, sum;
  MPI_Init(&count, &arguments);
  RANGEMARK_SCOPE(bench, "solve");
  double start = MPI_Wtime();
  for (int call = 0; call < CALLS; call++) {
    RANGEMARK_SCOPE_FIELDS(bench, "dot", "flops", call, "bytes", 8 * call);
  }
  publish("range", start);
  start = MPI_Wtime();
  for (int call = 0; call < CALLS; call++)
    MPI_Send(&own, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
  publish("MPI_Send", start);
  start = MPI_Wtime();
  for (int call = 0; call < CALLS; call++)
    MPI_Allreduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  publish("MPI_Allreduce", start);
  return MPI_Finalize();
}
