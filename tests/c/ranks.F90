! MODULE is mpi or mpi_f08.
program ranks
  use MODULE
  implicit none
  integer :: error
  double precision :: own(3) = 1, total(3)
  call MPI_Init(error)
  call MPI_Allreduce(own, total, 3, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
  call MPI_Barrier(MPI_COMM_WORLD, error)
  print '(a, i0)', 'got: ', nint(total(3))
  call MPI_Finalize(error)
end program
