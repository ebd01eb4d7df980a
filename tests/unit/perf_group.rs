//! The group against the real kernel. Software events take the hardware ones' code path, and exist
//! on machines that have no hardware counters.

use super::sys::TYPE_SOFTWARE;
use super::*;
use rangemark_sys::memory;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::vec::Vec;

const SW_TASK_CLOCK: u64 = 1;
const SW_PAGE_FAULTS: u64 = 2;

fn group() -> Option<Group> {
    let mut group = Group::new();
    if let Err(why) = group.add(3, TYPE_SOFTWARE, SW_TASK_CLOCK) {
        support::skip(&std::format!("perf cannot be used here: {why}"));
        return None;
    }
    group.add(5, TYPE_SOFTWARE, SW_PAGE_FAULTS).unwrap();
    group.start(|_, why| panic!("{why}"));
    Some(group)
}

type Indexed<T> = Vec<(usize, T)>;

fn read(group: &mut Group) -> (Indexed<u64>, Indexed<Failure>) {
    let (mut values, mut failures) = (Vec::with_capacity(2), Vec::with_capacity(2));
    group.read(|index, value| match value {
        Ok(value) => values.push((index, value)),
        Err(why) => failures.push((index, why)),
    });
    (values, failures)
}

#[test]
fn a_group_counts_each_event_of_its_thread() {
    let Some(mut group) = group() else { return };
    let pages = memory::zeroed(300 * memory::page_size()).unwrap();
    let (before, _) = read(&mut group);
    for page in 0..300 {
        // SAFETY: the byte is within the mapping.
        unsafe { pages.add(page * memory::page_size()).write_volatile(1) };
    }
    let (after, failures) = read(&mut group);
    assert_eq!((after[0].0, after[1].0, failures.len()), (3, 5, 0));
    assert!(after[0].1 > before[0].1);
    assert!((300..=306).contains(&(after[1].1 - before[1].1)), "{before:?} {after:?}");
}

#[test]
fn a_descriptor_that_the_host_has_reused_is_neither_read_nor_closed() {
    let Some(mut group) = group() else { return };
    let (mut reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"host").unwrap();
    let number = group.events[0].descriptor;
    // SAFETY: both descriptors are this test's.
    unsafe { libc::dup2(reader.as_raw_fd(), number) };

    assert_eq!(read(&mut group).1, [(3, Failure::Closed), (5, Failure::Closed)]);
    // SAFETY: the descriptor is this test's, if it is still open.
    assert_eq!(unsafe { libc::close(number) }, 0);
    let mut data = [0; 4];
    reader.read_exact(&mut data).unwrap();
    assert_eq!(&data, b"host");
}

#[test]
fn a_counter_is_read_directly_only_as_the_kernels_header_allows() {
    use super::super::page::count;
    use core::sync::atomic::Ordering::Relaxed;
    let page =
        sys::UserPage { offset: 1000.into(), counter_width: 48.into(), ..Default::default() };
    page.index.store(3, Relaxed);
    assert_eq!(count(&page, |_| unreachable!()), None);
    page.capabilities.store(sys::CAP_USER_RDPMC, Relaxed);
    assert_eq!(count(&page, |index| u64::from(index) + 5), Some(1007));
    assert_eq!(count(&page, |_| (1 << 48) - 100), Some(900));
    assert_eq!(count(&page, |_| page.lock.fetch_add(2, Relaxed).into()), None);
    page.time_enabled.store(1, Relaxed);
    assert_eq!(count(&page, |_| unreachable!()), None);
}
