//! The functions that are timed, with their arguments as MPI 3.1 has them.
//!
//! `[large]` adds MPI 4's `_c` form, for which [`narrow`] goes by the arguments' names. A collective
//! that blocks ends with its size.

use crate::Word;
use crate::narrow::narrow;
use crate::next::Next;
use crate::sizes::{Counts, Size};
use crate::timing::Timed;
use rangemark_abi::site::Site;
use std::ffi::c_int;

/// Any code but 0 is an error. This one is `MPI_ERR_COUNT` in Open MPI and in MPICH.
const FAILED: c_int = 2;

#[cold]
fn missing(next: &Next) -> c_int {
    rangemark_sys::message::warn_once!("{} was called, and no library has it", next.name());
    FAILED
}

macro_rules! wrapper {
    ($prefix:literal $name:ident $suffix:literal ($($argument:ident),*) $($size:ident $of:tt)?) => {
        const _: () = {
            #[unsafe(export_name = concat!($prefix, stringify!($name), $suffix))]
            unsafe extern "C-unwind" fn wrapper($($argument: Word),*) -> c_int {
                type Function = unsafe extern "C-unwind" fn($($argument: Word),*) -> c_int;
                const ARE_LARGE: bool = !$suffix.is_empty();
                static NEXT: Next = Next::new(concat!($prefix, stringify!($name), $suffix, "\0"));
                static PLAIN: Next = Next::new(concat!($prefix, stringify!($name), "\0"));
                static SITE: Site<'static> = Site::new(b"", concat!("MPI_", stringify!($name)).as_bytes(), 0);
                let (mut arguments, _arrays);
                arguments = [$($argument),*];
                let next = match NEXT.get() {
                    None if ARE_LARGE => {
                        // SAFETY: the arguments are the caller's.
                        _arrays = unsafe { narrow(&[$(stringify!($argument)),*], &mut arguments) };
                        let Some(_) = _arrays else { return FAILED };
                        PLAIN.get()
                    }
                    next => next,
                };
                let Some(next) = next else { return missing(&NEXT) };
                let ([$($argument),*], timed) = (arguments, Timed::begin());
                // SAFETY: it is the function that the caller meant, and gets the caller's words.
                let code = unsafe { std::mem::transmute::<std::ptr::NonNull<_>, Function>(next)($($argument),*) };
                if let Some(timed) = timed {
                    let size = None::<Size> $(.or_else(|| (code == 0).then(|| Counts { are_large: ARE_LARGE }.$size $of)))?;
                    timed.end(&SITE, size.unwrap_or_default());
                }
                code
            }
        };
    };
}

macro_rules! functions {
    ($($name:ident $arguments:tt $([$large:ident])? $(=> $size:ident $of:tt)?;)*) => {
        $(functions!(@each $name $arguments [$($large)?] $($size $of)?);)*
    };
    (@each $name:ident $arguments:tt [] $($size:tt)*) => {
        wrapper!("MPI_" $name "" $arguments $($size)*);
        wrapper!("PMPI_" $name "" $arguments $($size)*);
    };
    (@each $name:ident $arguments:tt [large] $($size:tt)*) => {
        functions!(@each $name $arguments [] $($size)*);
        wrapper!("MPI_" $name "_c" $arguments $($size)*);
        wrapper!("PMPI_" $name "_c" $arguments $($size)*);
    };
}

functions! {
    Init(argc, argv);
    Init_thread(argc, argv, required, provided);
    Finalize();

    Send(buffer, count, datatype, peer, tag, comm) [large];
    Bsend(buffer, count, datatype, peer, tag, comm) [large];
    Ssend(buffer, count, datatype, peer, tag, comm) [large];
    Rsend(buffer, count, datatype, peer, tag, comm) [large];
    Recv(buffer, count, datatype, peer, tag, comm, status) [large];
    Isend(buffer, count, datatype, peer, tag, comm, request) [large];
    Ibsend(buffer, count, datatype, peer, tag, comm, request) [large];
    Issend(buffer, count, datatype, peer, tag, comm, request) [large];
    Irsend(buffer, count, datatype, peer, tag, comm, request) [large];
    Irecv(buffer, count, datatype, peer, tag, comm, request) [large];
    Sendrecv(send, send_count, send_type, to, send_tag, receive, count, datatype, from, tag, comm, status) [large];
    Sendrecv_replace(buffer, count, datatype, to, send_tag, from, tag, comm, status) [large];
    Probe(peer, tag, comm, status);
    Iprobe(peer, tag, comm, flag, status);
    Mprobe(peer, tag, comm, message, status);
    Improbe(peer, tag, comm, flag, message, status);
    Mrecv(buffer, count, datatype, message, status) [large];
    Imrecv(buffer, count, datatype, message, request) [large];
    Start(request);
    Startall(count, requests);
    Buffer_detach(address, size);

    Wait(request, status);
    Waitall(count, requests, statuses);
    Waitany(count, requests, index, status);
    Waitsome(count, requests, done, indexes, statuses);
    Test(request, flag, status);
    Testall(count, requests, flag, statuses);
    Testany(count, requests, index, flag, status);
    Testsome(count, requests, done, indexes, statuses);
    Request_get_status(request, flag, status);

    Barrier(comm) => whole(0, 0, comm);
    Bcast(buffer, count, datatype, root, comm) [large] => whole(count, datatype, comm);
    Reduce(send, receive, count, datatype, op, root, comm) [large] => whole(count, datatype, comm);
    Allreduce(send, receive, count, datatype, op, comm) [large] => whole(count, datatype, comm);
    Scan(send, receive, count, datatype, op, comm) [large] => whole(count, datatype, comm);
    Exscan(send, receive, count, datatype, op, comm) [large] => whole(count, datatype, comm);
    Reduce_scatter_block(send, receive, count, datatype, op, comm) [large] => parts(count, datatype, comm);
    Allgather(send, send_count, send_type, receive, count, datatype, comm) [large] => parts(count, datatype, comm);
    Alltoall(send, send_count, send_type, receive, count, datatype, comm) [large] => parts(count, datatype, comm);
    Gather(send, send_count, send_type, receive, count, datatype, root, comm) [large]
        => rooted([[count, datatype], [send_count, send_type]], root, comm);
    Scatter(send, send_count, send_type, receive, count, datatype, root, comm) [large]
        => rooted([[send_count, send_type], [count, datatype]], root, comm);
    Reduce_scatter(send, receive, local_counts, datatype, op, comm) [large] => uneven(comm);
    Gatherv(send, send_count, send_type, receive, counts, offsets, datatype, root, comm) [large] => uneven(comm);
    Scatterv(send, counts, offsets, send_type, receive, count, datatype, root, comm) [large] => uneven(comm);
    Allgatherv(send, send_count, send_type, receive, counts, offsets, datatype, comm) [large] => uneven(comm);
    Alltoallv(send, send_counts, send_offsets, send_type, receive, counts, offsets, datatype, comm) [large] => uneven(comm);
    Alltoallw(send, send_counts, send_offsets, send_types, receive, counts, offsets, datatypes, comm) [large] => uneven(comm);
    Neighbor_allgather(send, send_count, send_type, receive, count, datatype, comm) [large] => uneven(comm);
    Neighbor_alltoall(send, send_count, send_type, receive, count, datatype, comm) [large] => uneven(comm);
    Neighbor_allgatherv(send, send_count, send_type, receive, counts, offsets, datatype, comm) => uneven(comm);
    Neighbor_alltoallv(send, send_counts, send_offsets, send_type, receive, counts, offsets, datatype, comm) => uneven(comm);
    Neighbor_alltoallw(send, send_counts, send_offsets, send_types, receive, counts, offsets, datatypes, comm) => uneven(comm);

    Ibarrier(comm, request);
    Ibcast(buffer, count, datatype, root, comm, request) [large];
    Ireduce(send, receive, count, datatype, op, root, comm, request) [large];
    Iallreduce(send, receive, count, datatype, op, comm, request) [large];
    Iscan(send, receive, count, datatype, op, comm, request) [large];
    Iexscan(send, receive, count, datatype, op, comm, request) [large];
    Ireduce_scatter_block(send, receive, count, datatype, op, comm, request) [large];
    Iallgather(send, send_count, send_type, receive, count, datatype, comm, request) [large];
    Ialltoall(send, send_count, send_type, receive, count, datatype, comm, request) [large];
    Igather(send, send_count, send_type, receive, count, datatype, root, comm, request) [large];
    Iscatter(send, send_count, send_type, receive, count, datatype, root, comm, request) [large];
    Ireduce_scatter(send, receive, counts, datatype, op, comm, request);
    Igatherv(send, send_count, send_type, receive, counts, offsets, datatype, root, comm, request);
    Iscatterv(send, counts, offsets, send_type, receive, count, datatype, root, comm, request);
    Iallgatherv(send, send_count, send_type, receive, counts, offsets, datatype, comm, request);
    Ialltoallv(send, send_counts, send_offsets, send_type, receive, counts, offsets, datatype, comm, request);
    Ialltoallw(send, send_counts, send_offsets, send_types, receive, counts, offsets, datatypes, comm, request);

    Comm_dup(comm, made);
    Comm_create(comm, group, made);
    Comm_create_group(comm, group, tag, made);
    Comm_split(comm, color, key, made);
    Comm_split_type(comm, kind, key, info, made);
    Cart_create(comm, dimensions, extents, periods, reorder, made);
    Cart_sub(comm, kept, made);
    Intercomm_create(comm, leader, peer_comm, remote_leader, tag, made);
    Intercomm_merge(comm, high, made);

    Win_create(base, size, unit, info, comm, window);
    Win_allocate(size, unit, info, comm, base, window);
    Win_allocate_shared(size, unit, info, comm, base, window);
    Win_free(window);
    Win_fence(assertion, window);
    Win_post(group, assertion, window);
    Win_start(group, assertion, window);
    Win_complete(window);
    Win_wait(window);
    Win_test(window, flag);
    Win_lock(kind, peer, assertion, window);
    Win_lock_all(assertion, window);
    Win_unlock(peer, window);
    Win_unlock_all(window);
    Win_flush(peer, window);
    Win_flush_all(window);
    Win_flush_local(peer, window);
    Win_flush_local_all(window);
    Win_sync(window);

    File_open(comm, name, mode, info, file);
    File_close(file);
    File_sync(file);
    File_set_size(file, size);
    File_set_view(file, offset, element, layout, representation, info);
    File_read(file, buffer, count, datatype, status) [large];
    File_write(file, buffer, count, datatype, status) [large];
    File_read_shared(file, buffer, count, datatype, status) [large];
    File_write_shared(file, buffer, count, datatype, status) [large];
    File_read_ordered(file, buffer, count, datatype, status) [large];
    File_write_ordered(file, buffer, count, datatype, status) [large];
    File_read_all(file, buffer, count, datatype, status) [large];
    File_write_all(file, buffer, count, datatype, status) [large];
    File_read_at(file, offset, buffer, count, datatype, status) [large];
    File_write_at(file, offset, buffer, count, datatype, status) [large];
    File_read_at_all(file, offset, buffer, count, datatype, status) [large];
    File_write_at_all(file, offset, buffer, count, datatype, status) [large];
    File_read_all_begin(file, buffer, count, datatype) [large];
    File_write_all_begin(file, buffer, count, datatype) [large];
    File_read_all_end(file, buffer, status);
    File_write_all_end(file, buffer, status);
}
