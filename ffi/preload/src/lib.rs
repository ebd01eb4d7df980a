//! `librangemark-preload.so`: a program's own roctx, NVTX and Kokkos calls, as markers.
//!
//! It stands before roctx through `LD_PRELOAD`, and is the tool that NVTX and Kokkos load.
//! The collector's own calls of roctx and NVTX arrive here too. They come from within a marker,
//! which is how they are told apart and left unrecorded.

mod domain;
mod ids;
mod kokkos;
mod nvtx;
mod roctx;
