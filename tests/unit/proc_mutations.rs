//! The text of `/proc`, which in a container may be an imitation.

use super::{COUNTERS, Source};
use std::string::String;

#[test]
fn mutations_of_the_kernels_text() {
    let valid = [
        "cpu  1 2 4 800 900 8 16 700 1 1\ncpu0 5 5 5\nctxt 77\n",
        "pgpgin 10\npgpgout 20\npgfault 30\n",
        "MemTotal:       4000 kB\nMemFree: 10 kB\nMemAvailable:   3000 kB\n",
        "Inter-| Receive\n    lo: 5 0 0 0 0 0 0 0 5 0\n  eth0:12 1 0 0 0 0 0 0 7 1\n   ib0: 9 1 0 0 0 0 0 0 30 1\n",
    ];
    fuzz::Target::new(valid).run(|input| {
        let text = String::from_utf8_lossy(input);
        let values = COUNTERS.iter().filter_map(|(.., source)| match source {
            Source::Proc(_, parse) => parse(&text),
            Source::Rapl(_) => None,
        });
        values.filter(|&value| value > 0).count() > 0
    });
}
