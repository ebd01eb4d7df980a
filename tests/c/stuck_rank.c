/* Rank 5 waits for the file "go", and the others for rank 5. */
#include <mpi.h>
#include <rangemark.h>
#include <unistd.h>

RANGEMARK_DEFINE_DOMAIN(mylib, "MYLIB_ROCTX");

static void checkpoint(int rank) {
  RANGEMARK_FUNCTION(mylib);
  while (rank == 5 && access("go", F_OK)) usleep(10000);
}

static void barrier(void) {
  RANGEMARK_FUNCTION(mylib);
  MPI_Barrier(MPI_COMM_WORLD);
}

int main(int count, char **arguments) {
  int rank;
  MPI_Init(&count, &arguments);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  {
    RANGEMARK_SCOPE(mylib, "solve");
    checkpoint(rank);
    barrier();
  }
  return MPI_Finalize();
}
