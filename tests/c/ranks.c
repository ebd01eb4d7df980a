/* `ranks LATE` is a solver in which rank LATE is slow in `spmv`. `ranks calls` makes each kind of
 * call once, and prints what it got. */
#include <mpi.h>
#include <pthread.h>
#include <rangemark.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

RANGEMARK_DEFINE_DOMAIN(mylib, "MYLIB_ROCTX");

static int rank, size;

static void solve(long late) {
  RANGEMARK_SCOPE(mylib, "solve");
  for (int step = 0; step < 4; step++) {
    double own = 1, sum;
    {
      RANGEMARK_SCOPE_FIELDS(mylib, "spmv", "flops", 1000000);
      usleep(rank == late ? 300000 : 150000);
    }
    RANGEMARK_SCOPE_FIELDS(mylib, "dot", "flops", 1000000, "step", step);
    usleep(10000);
    MPI_Allreduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
}

static void *listen_for_the_end(void *unused) {
  MPI_Recv(NULL, 0, MPI_INT, 0, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return unused;
}

/* Rank 1 is late, and a thread of it waits in MPI all the while. */
static void solve_and_listen(void) {
  pthread_t listener;
  if (rank == 1) pthread_create(&listener, NULL, listen_for_the_end, NULL);
  solve(1);
  if (rank == 0) MPI_Send(NULL, 0, MPI_INT, 1, 9, MPI_COMM_WORLD);
  else if (rank == 1) pthread_join(listener, NULL); // NOLINT(clang-analyzer-core.CallAndMessage)
}

/* The last rank works longer, and then ends the job while the others wait. */
static void stall(void) {
  usleep(rank == size - 1 ? 700000 : 0);
  if (rank == size - 1) MPI_Abort(MPI_COMM_WORLD, 3);
  MPI_Barrier(MPI_COMM_WORLD);
}

/* In each step, either another rank is slow or all but rank 0 are. */
static void uneven(int rotates) {
  for (int step = 0; step < 2 * size; step++) {
    usleep((rotates ? rank == step % size : rank > 0) ? 100000 : 0);
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

static void calls(void) {
  int own[4] = {rank, rank, rank, rank}, all[16] = {0}, got = -1, stored = -1;
  MPI_Comm world = MPI_COMM_WORLD, alone, between;
  MPI_Request request;
  MPI_Win window;
  MPI_File file;
  /* What a rank passes in vain may be no valid handle. */
  if (rank == 0) MPI_Gather(MPI_IN_PLACE, 9, MPI_DATATYPE_NULL, all, 4, MPI_INT, 0, world);
  else MPI_Gather(own, 4, MPI_INT, NULL, 9, MPI_DATATYPE_NULL, 0, world);
  MPI_Bcast(all, 8, MPI_INT, 0, world);
  MPI_Irecv(&got, 1, MPI_INT, 1 - rank, 0, world, &request);
  MPI_Send(own, 1, MPI_INT, 1 - rank, 0, world);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Sendrecv(&got, 1, MPI_INT, 1 - rank, 1, all, 1, MPI_INT, 1 - rank, 1, world,
               MPI_STATUS_IGNORE);
  MPI_Comm_split(world, rank, 0, &alone);
  MPI_Intercomm_create(alone, 0, world, 1 - rank, 2, &between);
  MPI_Barrier(between);
  MPI_Win_create(&stored, sizeof stored, 1, MPI_INFO_NULL, world, &window);
  MPI_Win_fence(0, window);
  MPI_Put(own, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
  MPI_File_open(world, "written", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  MPI_File_write_at_all(file, 16L * rank, own, 4, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  int error = MPI_Allreduce(own, all + 8, 1, MPI_DATATYPE_NULL, MPI_SUM, world), kind;
  MPI_Error_class(error, &kind);
  if (rank == 0) printf("got: %d %d %d %d %d\n", all[0], all[7], got, stored, kind);
}

int main(int count, char **arguments) {
  int level;
  if (strcmp(arguments[1], "listen") == 0)
    MPI_Init_thread(&count, &arguments, MPI_THREAD_MULTIPLE, &level);
  else MPI_Init(&count, &arguments);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (strcmp(arguments[1], "calls") == 0) calls();
  else if (strcmp(arguments[1], "listen") == 0) solve_and_listen();
  else if (strcmp(arguments[1], "stall") == 0) stall();
  else if (strcmp(arguments[1], "rotate") == 0) uneven(1);
  else if (strcmp(arguments[1], "idle") == 0) uneven(0);
  else solve(strtol(arguments[1], NULL, 10));
  return MPI_Finalize();
}
