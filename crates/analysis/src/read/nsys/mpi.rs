//! The calls of MPI that `nsys profile --trace=mpi` records.

use super::{pid_and_thread, string};
use crate::event::{Launch, Work};
use crate::feed::Feed;
use crate::read::sqlite::{Database, numbers, text};
use crate::read::trace::Trace;
use anyhow::Result;
use rangemark_vocabulary::exchanges::{is_mpi, operation};

/// A collective's bytes plus 1 and its ranks, from what this rank sent and received.
fn size(name: &str, [sent, received]: [u64; 2], ranks: u64) -> [u64; 2] {
    let bytes = match operation(name) {
        _ if name.starts_with("MPI_I") => return [0; 2],
        _ if name.ends_with(['v', 'w']) || name.contains("Neighbor") => None,
        // nsys counts a buffer once for each rank that gets the buffer.
        Some("bcast") => Some(received),
        Some("allreduce") => sent.checked_div(ranks),
        None if name.ends_with("can") => None,
        None if name == "MPI_Barrier" => Some(0),
        None => return [0; 2],
        Some(_) => None,
    };
    [bytes.map_or(0, |bytes| bytes.saturating_add(1)), ranks]
}

pub(super) fn read(
    database: &Database,
    epoch: u64,
    trace: &mut Trace,
    feed: &mut Feed,
) -> Result<()> {
    let mut ranks = Vec::new();
    database.each("rank", "MPI_RANKS", "", |row| numbers(row, 0).map(|[rank]| ranks.push(rank)))?;
    if let [only] = ranks[..] {
        trace.origin.rank = Some(only);
    }
    let group = match database.has_column("MPI_COMMUNICATORS", "size")? {
        true => {
            "coalesce((SELECT size FROM MPI_COMMUNICATORS c WHERE c.commHandle = e.commHandle), 0)"
        }
        false => "0",
    };
    let of_collectives = format!("size, recvSize, {group}");
    let older =
        format!("e WHERE end IS NOT NULL AND {} LIKE 'MPI\\_%' ESCAPE '\\'", string("textId"));
    // A wait has a row for each of its requests. Releases up to 2022 have the calls as NVTX ranges.
    for (table, sizes, rest) in [
        ("MPI_P2P_EVENTS", "0, 0, 0", "GROUP BY globalTid, start"),
        ("MPI_START_WAIT_EVENTS", "0, 0, 0", "GROUP BY globalTid, start"),
        ("MPI_OTHER_EVENTS", "0, 0, 0", ""),
        ("MPI_COLLECTIVES_EVENTS", &of_collectives, "e"),
        ("NVTX_EVENTS", "0, 0, 0", &older),
    ] {
        if table == "NVTX_EVENTS" && trace.origin.has_mpi {
            break;
        }
        let columns = format!("{}, globalTid, start, end, {sizes}", string("textId"));
        database.each(&columns, table, rest, |row| {
            let ([global, start, end, sent, received, ranks], name) =
                (numbers(row, 1)?, text(row, 0)?);
            let (pid, thread) = pid_and_thread(global);
            let launch = Launch { node: None, thread, ns: Some(start.wrapping_add(epoch)) };
            let ns = end.wrapping_add(epoch).checked_sub(start.wrapping_add(epoch));
            if let Some(ns) = ns.filter(|_| is_mpi(&name)) {
                let size = size(&name, [sent, received], ranks);
                trace.add_work(
                    Some(pid),
                    Work::exchange(feed.names.name(&name), launch, ns, size),
                    feed,
                );
            }
            Ok(())
        })?;
    }
    Ok(())
}
