//! Calls in which ranks exchange data: those of MPI, and the collectives of NCCL and its like.

/// Whether a call of this name is MPI's.
pub fn is_mpi(name: &str) -> bool {
    name.starts_with("MPI_")
}

/// This call waits for the last rank, and exchanges none of the program's data.
pub const FINALIZE: &str = "MPI_Finalize";

/// What the time in a call says of its rank.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// It lasts until other ranks have come as far.
    Waiting,
    /// The job starts, and a rank that was started first waits longest.
    Start,
    /// The rank reads or writes a file by itself.
    Work,
}

/// The role of a call of MPI, or of an operator of gloo.
pub fn role(name: &str) -> Role {
    let is_file = name.starts_with("MPI_File_read") || name.starts_with("MPI_File_write");
    match name {
        "MPI_Init" | "MPI_Init_thread" => Role::Start,
        _ if is_file && !name.contains("_all") && !name.contains("_ordered") => Role::Work,
        _ => Role::Waiting,
    }
}

/// The operation in a function's or a kernel's name, in any spelling.
pub fn operation(name: &str) -> Option<&'static str> {
    const OPERATIONS: [&str; 10] = [
        "allreduce",
        "reducescatter",
        "allgather",
        "alltoall",
        "gather",
        "scatter",
        "broadcast",
        "bcast",
        "reduce",
        "sendrecv",
    ];
    let plain = name.to_ascii_lowercase().replace('_', "");
    OPERATIONS.into_iter().find(|operation| plain.contains(operation))
}

/// What turns a collective's bytes per second into its bus bandwidth, as nccl-tests' `PERFORMANCE.md` has it.
pub fn bus_factor(name: &str, ranks: u32) -> Option<f64> {
    let of_others = f64::from(ranks.checked_sub(1)?) / f64::from(ranks);
    Some(match operation(name)? {
        "allreduce" => 2.0 * of_others,
        "reducescatter" | "allgather" | "alltoall" | "gather" | "scatter" => of_others,
        _ => 1.0,
    })
}

#[test]
fn each_spelling_of_an_operation_has_its_factor() {
    let names =
        ["MPI_Allreduce", "_reduce_scatter_base", "all_to_all", "MPI_Bcast", "reduce", "MPI_Scan"];
    let factors = [Some(1.5), Some(0.75), Some(0.75), Some(1.0), Some(1.0), None];
    assert_eq!(names.map(|name| bus_factor(name, 4)), factors);
}
