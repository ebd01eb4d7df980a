//! Users' text stays text, in vendors' hands and in every format.

use crate::GPU_DOMAIN;
use crate::harness::{subject, written};
use rangemark::range;
use rangemark_abi::field::Text;
use rangemark_abi::site::{Site, UNNAMED};
use rangemark_abi::table::{Action, Event, Table};
use rangemark_analysis::Format;

pub fn table() -> &'static Table {
    rangemark::__ffi::collector().unwrap()
}

/// A marker as a C caller would deliver it, whose name may be any bytes or null.
pub fn deliver(action: Action, name: Option<&[u8]>) -> u64 {
    static SITE: Site<'_> = Site::new(b"mylib", b"", UNNAMED);
    let name = Text::new(name.unwrap_or(b"(null)"));
    (table().markers.deliver)(action, &Event::new(&SITE, name, &[]))
}

/// The bytes given; then as roctx, JSON, CSV and the table show them.
const NAMES: [(Option<&[u8]>, [&str; 4]); 10] = [
    (Some(b"a \"b\", c"), [r#"a \"b\", c"#, "a \"b\", c", "a \"b\", c", "a \"b\", c"]),
    (Some(b"line\nbreak"), [r"line\nbreak", "line\nbreak", "line\nbreak", r"line\nbreak"]),
    (Some(b"nul\0inside"), [r"nul\\0inside", "nul\0inside", r"nul\0inside", r"nul\0inside"]),
    (Some(b"bad\xff"), [r"bad\xff", "bad\u{fffd}", "bad\u{fffd}", "bad\u{fffd}"]),
    (Some(b"=1+1"), ["=1+1", "=1+1", "'=1+1", "=1+1"]),
    (Some(b"@SUM(A1)"), ["@SUM(A1)", "@SUM(A1)", "'@SUM(A1)", "@SUM(A1)"]),
    (Some(b"</script>%s"), ["</script>%s"; 4]),
    (Some(b"\x1b[2J"), [r"\x1b[2J", "\x1b[2J", "\x1b[2J", r"\u{1b}[2J"]),
    (Some(b""), ["", "", "", "\"\""]),
    (None, ["(null)"; 4]),
];

#[test]
fn hostile_freed_and_null_names_show_as_text_everywhere() {
    let subject = subject(|| {
        for (name, _) in NAMES {
            let mut copy = name.map(<[u8]>::to_vec);
            let token = deliver(Action::Begin, copy.as_deref());
            copy.iter_mut().for_each(|bytes| bytes.fill(b'X'));
            drop(copy);
            (table().markers.end)(token);
        }
    });
    let outcome = subject.with_roctx().unwrap_or(subject).recorded().run();
    let expected = |form: usize| NAMES.map(|(_, forms)| forms[form]);
    let sorted = |mut names: Vec<String>| {
        names.sort();
        names
    };
    let expected_sorted = |form| sorted(expected(form).map(String::from).into());

    let pushes: Vec<_> = outcome
        .printed("roctx")
        .into_iter()
        .filter_map(|call| call.strip_prefix("push "))
        .collect();
    assert!(pushes == expected(0) || outcome.printed("roctx").is_empty(), "{pushes:?}");
    assert_eq!(sorted(outcome.report().rows().map(|row| row.path()).collect()), expected_sorted(1));

    let csv = written(&outcome.recordings(), None, Format::Csv);
    let records: Vec<_> =
        csv::Reader::from_reader(csv.as_bytes()).records().map(Result::unwrap).collect();
    for column in [0, 1] {
        assert_eq!(
            sorted(records.iter().map(|record| record[column].into()).collect()),
            expected_sorted(2)
        );
    }
    let table = written(&outcome.recordings(), None, Format::Table);
    assert_eq!(
        sorted(
            table
                .lines()
                .skip(1)
                .take_while(|line| !line.is_empty())
                .map(|line| line.split("  ").next().unwrap().into())
                .collect()
        ),
        expected_sorted(3)
    );
}

#[test]
fn a_literal_with_a_nul_reaches_roctx_whole() {
    let subject = subject(|| drop(range!(GPU_DOMAIN, "a\0b")));
    let Some(subject) = subject.with_roctx() else { return };
    let outcome = subject.recorded().run();
    assert_eq!(outcome.printed("roctx"), [r"push a\\0b", "pop"]);
    assert_eq!(outcome.report().calls(), ["a\0b 1"]);
}

#[test]
fn long_names_are_whole_up_to_the_limit_and_cut_between_characters_past_it() {
    let report = subject(|| {
        for count in [170, 171, 5461, 5462] {
            let text = "€".repeat(count);
            let _long = range!(GPU_DOMAIN, "{}{}", &text[..3], &text[3..]; text);
        }
    })
    .report();
    let expected = [(170, 1), (171, 1), (5461, 2)]
        .map(|(count, calls)| format!("{} {calls}", "€".repeat(count)));
    assert_eq!(report.calls(), expected);
    assert_eq!(report.0["anomalies"], serde_json::json!({"truncated_text": 3}));
}
