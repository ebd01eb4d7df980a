//! A table that does nothing: for when there is no collector, or an older one lacks a function.

use crate::field::{Field, Text};
use crate::table::{Event, Name, Sample, Table};
use crate::window::{Control, Refusal, Window};

macro_rules! table_of_nothing {
    ($($name:ident($($argument:ty),*) $(-> $result:ty = $value:expr)?;)*) => {
        Table {
            size: size_of::<Table>(),
            $($name: {
                extern "C" fn $name($(_: $argument),*) $(-> $result)? {
                    $($value)?
                }
                $name
            },)*
        }
    };
}

/// Every function gives 0, null or nothing.
pub static ABSENT: Table = table_of_nothing! {
    site(Text<'_>, Text<'_>, u32) -> Name = core::ptr::null();
    begin(Name) -> u64 = 0;
    begin_with(*const Event<'_>) -> u64 = 0;
    end(u64);
    push(Name) -> u64 = 0;
    keep(u64);
    pop(Name);
    start(*const Event<'_>) -> u64 = 0;
    stop(u64);
    mark(*const Event<'_>);
    field(u64, &Field<'_>);
    resume(u64) -> u64 = 0;
    path() -> Name = core::ptr::null();
    enter(Name) -> u64 = 0;
    counter_name(usize) -> Text<'static> = Text::NONE;
    counters(*mut u64, usize) -> u64 = 0;
    flush();
    samples_kept(&mut [u64; 2]) -> bool = false;
    sample(u64, &mut Sample) -> bool = false;
    is_in_marker() -> bool = false;
    count_dropped();
    text(Name) -> Text<'static> = Text::NONE;
    launch(*const Event<'_>) -> u64 = 0;
    finish(u64, Option<&[u64; 2]>);
    window() -> u64 = 0;
    window_for(Text<'_>) -> u64 = 0;
    open_window(&Window<'_>, &mut Refusal) -> Option<&'static Control> = None;
    close_window(u64);
    pause(bool);
    conclude();
};
