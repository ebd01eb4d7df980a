//! `librangemark-preload.so`: a program's own roctx and NVTX calls, as markers.
//!
//! It stands before roctx through `LD_PRELOAD`, and is NVTX's tool through `NVTX_INJECTION64_PATH`.
//! The collector's own calls of roctx and NVTX arrive here too. They come from within a marker,
//! which is how they are told apart and left unrecorded.

mod domain;
mod ids;
mod nvtx;
mod roctx;
