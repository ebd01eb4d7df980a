//! `librangemark_mpi.so`: times MPI's calls, and passes each on with its arguments and result unchanged.
//!
//! It needs no MPI to build, and serves any: every argument is an integer, a handle or a pointer, and
//! so one word that a wrapper only copies. It stands before both `MPI_X` and `PMPI_X`, since Fortran's
//! bindings and a tool that is linked into the program call `PMPI_X`. Only the outermost call counts.

mod functions;
mod narrow;
mod next;
mod sizes;
mod timing;

/// An argument of any type. The high half of an `int` is not defined.
type Word = usize;
