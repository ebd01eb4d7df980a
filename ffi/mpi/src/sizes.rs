//! The size of a collective, as nccl-tests counts it: the whole buffer, and the ranks that share it.
//!
//! MPI aborts at a handle that is not valid. So it is asked only after a call has succeeded, and only
//! about the arguments that the standard makes significant on this rank.

use crate::Word;
use crate::next::Next;
use std::ffi::c_int;

/// The default is that of a call which is no collective.
#[derive(Clone, Copy, Default)]
pub(crate) struct Size {
    pub(crate) bytes: Option<u64>,
    pub(crate) ranks: u32,
}

macro_rules! queries {
    ($($function:ident = $name:literal;)*) => {$(
        #[inline]
        pub(crate) fn $function(handle: Word) -> Option<u32> {
            static NEXT: Next = Next::new(concat!("PMPI_", $name, "\0"));
            let mut answer: c_int = -1;
            // SAFETY: each takes a handle and the address of an int, and the handle is valid.
            let code = unsafe {
                let ask: extern "C" fn(Word, &mut c_int) -> c_int = std::mem::transmute(NEXT.get()?);
                ask(handle, &mut answer)
            };
            answer.try_into().ok().filter(|_| code == 0)
        }
    )*};
}

queries! {
    type_size = "Type_size";
    own_rank = "Comm_rank";
    group_size = "Comm_size";
    remote_size = "Comm_remote_size";
    is_inter = "Comm_test_inter";
}

/// Reads a call's arguments.
#[derive(Clone, Copy)]
pub(crate) struct Counts {
    /// Whether the counts are `MPI_Count`s, and not `int`s.
    pub(crate) are_large: bool,
}

impl Counts {
    /// Between two groups, some ranks' counts and types mean nothing.
    #[inline]
    fn of(comm: Word, bytes: impl FnOnce(u64) -> Option<u64>) -> Size {
        let ranks = group_size(comm).unwrap_or(0);
        Size {
            bytes: is_inter(comm).filter(|&it| it == 0).and_then(|_| bytes(ranks.into())),
            ranks,
        }
    }

    #[inline]
    fn bytes(self, count: Word, datatype: Word) -> Option<u64> {
        let count = if self.are_large { count as i64 } else { (count as c_int).into() };
        match u64::try_from(count).ok()? {
            0 => Some(0),
            count => count.checked_mul(type_size(datatype)?.into()),
        }
    }

    /// Every rank has the whole buffer.
    pub(crate) fn whole(self, count: Word, datatype: Word, comm: Word) -> Size {
        Self::of(comm, |_| self.bytes(count, datatype))
    }

    /// The count is that of one rank's part.
    pub(crate) fn parts(self, count: Word, datatype: Word, comm: Word) -> Size {
        Self::of(comm, |ranks| self.bytes(count, datatype)?.checked_mul(ranks))
    }

    /// One rank's part is the first count and type on the root, and the second elsewhere.
    pub(crate) fn rooted(self, both: [[Word; 2]; 2], root: Word, comm: Word) -> Size {
        Self::of(comm, |ranks| {
            let [count, datatype] = both[usize::from(own_rank(comm)? != root as u32)];
            self.bytes(count, datatype)?.checked_mul(ranks)
        })
    }

    /// Each rank's part has its own count.
    pub(crate) fn uneven(self, comm: Word) -> Size {
        Size { bytes: None, ranks: group_size(comm).unwrap_or(0) }
    }
}
