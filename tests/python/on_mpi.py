"""Collectives through mpi4py, which calls the functions with large counts wherever it finds them."""

from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
total, parts = array("d", [0] * 5), array("i", [0] * 3)
world.Allreduce(array("d", [1] * 5), total)
world.Allgatherv(array("i", [7 + world.rank] * (1 + world.rank)), (parts, [1, 2]))
names = world.gather("ab" * world.rank)
if world.rank == 0:
    print("got:", total[4], list(parts), names)
