//! Calls with large counts, in a process whose MPI has none.
//!
//! mpi4py looks for `MPI_X_c` by a weak symbol. It finds ours, and so does not fall back on `MPI_X` itself.

use crate::Word;
use crate::sizes::{group_size, is_inter, own_rank, remote_size};
use std::ffi::c_int;

/// Makes the arguments those of the function without `_c`, by their `names`. Gives the arrays that they
/// then point at, or None if a number does not fit.
///
/// # Safety
/// The arguments are valid for the function with `_c`.
#[cold]
pub(crate) unsafe fn narrow(names: &[&str], arguments: &mut [Word]) -> Option<Vec<Vec<c_int>>> {
    let named = |wanted| Some(arguments[names.iter().position(|name| *name == wanted)?]);
    let (comm, root, mut arrays) = (named("comm"), named("root"), Vec::<Vec<c_int>>::new());
    for (name, argument) in names.iter().zip(arguments) {
        if name.ends_with("count") {
            c_int::try_from(*argument as i64).ok()?;
        } else if (name.ends_with("counts") || name.ends_with("offsets")) && *argument != 0 {
            let (comm, is_inter) = (comm?, is_inter(comm?)? != 0);
            if !is_inter && root.is_some_and(|root| own_rank(comm) != Some(root as u32)) {
                continue;
            }
            let is_remote = is_inter && *name != "local_counts";
            let ranks = if is_remote { remote_size(comm) } else { group_size(comm) }?;
            let start = std::ptr::with_exposed_provenance::<i64>(*argument);
            // SAFETY: the caller's promise; an `MPI_Count` and an `MPI_Aint` have 64 bits.
            let wide = unsafe { std::slice::from_raw_parts(start, ranks as usize) };
            arrays.push(wide.iter().map(|&it| it.try_into().ok()).collect::<Option<Vec<_>>>()?);
            *argument = arrays.last()?.as_ptr().expose_provenance();
        }
    }
    Some(arrays)
}
