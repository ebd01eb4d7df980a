//! The other processes that a window concerns: workers that it cannot reach, and its guests' files.

use rangemark_abi::hub::Hub;
use rangemark_format::state;
use rangemark_sys::hub::{Listed, each_slot};
use rangemark_sys::library;
use std::fs::{self, File};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

fn children_of(process: &str) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let lists =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    Vec::from_iter(lists).join(" ").split_whitespace().filter_map(|pid| pid.parse().ok()).collect()
}

/// The children that are running already, and have loaded one of this process's marked libraries. Those
/// of a fork server, which are grandchildren, count too.
pub(crate) fn marked_children(hub: &Hub, is_attach: bool) -> Vec<u32> {
    let mut children = children_of("self");
    children
        .extend(Vec::from_iter(children.iter().flat_map(|child| children_of(&child.to_string()))));
    if children.is_empty() {
        return children;
    }
    let mut slots = vec![core::ptr::null(); 16];
    for (slot, switch) in slots.iter_mut().zip(Listed::lock(hub).switches()) {
        *slot = switch.owner.load(Relaxed).cast_const();
    }
    // The list of switches finds only libraries that have been used. A walk finds all, but the host of an attach may
    // fork meanwhile, and its child would inherit the loader's lock.
    if !is_attach {
        each_slot(&mut |slot| slots.push(slot));
    }
    let files = slots.iter().filter_map(|slot| library::path_at(slot.cast()));
    let files = Vec::from_iter(
        files.map(|file| file.canonicalize().or_else(|_| std::env::current_exe()).unwrap_or(file)),
    );
    children.retain(|pid: &u32| {
        let maps = fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
        maps.split(|&byte| byte == b'\n').any(|line| {
            files.iter().any(|file| line.ends_with(file.as_os_str().as_encoded_bytes()))
        })
    });
    children
}

/// Marks the files of a run's guests as finished. An idle guest has every record in its file already, and
/// leaves the file alone once it finds this mark. A guest that cannot map its file finishes it at its next marker.
pub(crate) fn seal(directory: &Path, run: u32) {
    let (suffix, offset) = (format!("-{run:08x}.rmk"), state::OFFSET as u64);
    let seal = |path: &Path| {
        let mut bits = [0];
        File::open(path)?.read_exact_at(&mut bits, offset)?;
        if u32::from(bits[0]) & (state::EXITED | state::BUFFERED) == 0 {
            let mode = path.metadata()?.permissions().mode();
            fs::set_permissions(path, PermissionsExt::from_mode(mode | 0o200))?;
            let file = File::options().write(true).open(path)?;
            file.write_all_at(&[bits[0] | state::EXITED as u8], offset)?;
        }
        std::io::Result::Ok(())
    };
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().ends_with(suffix.as_bytes()) {
            // If sealing fails, the report says that the recording is incomplete.
            let _ = seal(&entry.path());
        }
    }
}
