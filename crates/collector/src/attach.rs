//! The thread that answers `rangemark attach`. It does all that could load, allocate or wait, and ends with the window.

use crate::{background, lease};
use core::sync::atomic::Ordering::SeqCst;
use core::time::Duration;
use rangemark_abi::field::Text;
use rangemark_abi::table::Table;
use rangemark_abi::window::{Request, Window, answer};
use rangemark_sys::time;
use std::time::Instant;

const PERIOD: Duration = Duration::from_millis(2);
/// How many periods pass between two looks at whether the process waits for this thread alone.
const ROUNDS: u32 = 128;

/// Records the window of a request that has been taken. `table` is the process's collector.
pub fn attend(request: &Request, table: &Table) {
    // SAFETY: the command writes no text between the taking of a request and its answer.
    let mut texts = unsafe { &*request.text.get() }.split(|&byte| byte == 0).skip(1).map(Text::new);
    let [directory, domains, counters] = [(); 3].map(|()| texts.next().unwrap_or(Text::NONE));
    let (taken, level) = (request.taken.load(SeqCst), request.level.load(SeqCst));
    let window = Window { directory, domains, counters, level, run: taken as u32, host: None };
    let is_wanted =
        || request.asked.load(SeqCst) == taken && !time::is_past(request.until.load(SeqCst));
    // SAFETY: the name is a C string of less than 16 bytes.
    unsafe { libc::prctl(libc::PR_SET_NAME, c"rangemark".as_ptr()) };

    request.loading.store(0, SeqCst);
    let mut refusal = 0;
    if is_wanted() && (table.open_window)(&window, &mut refusal) != 0 {
        let since = Instant::now();
        request.answer.store(answer::OPEN, SeqCst);
        background::counted(|| {
            for round in (1..).take_while(|_| is_wanted()) {
                lease::renew(request.until.load(SeqCst));
                if round % ROUNDS == 0 && background::is_alone() {
                    break;
                }
                std::thread::sleep(PERIOD);
            }
        });
        request.lasted.store(since.elapsed().as_nanos() as u64, SeqCst);
        (table.close_window)(window.run);
    }
    let answer = if refusal == 0 { answer::CLOSED } else { i64::from(refusal) as u64 };
    request.answer.store(answer, SeqCst);
}
