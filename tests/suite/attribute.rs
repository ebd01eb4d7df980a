//! `#[instrument_gpu]` on every kind of function: no warning, the same behaviour, the right name.

#![deny(warnings)]

use crate::harness::{block_on, subject, yield_once};
use rangemark::instrument_gpu;
use std::cell::{Cell, RefCell};
use std::error::Error;
use std::fmt::Display;
use std::pin::{Pin, pin};

struct Csr<T>(T);
struct Point {
    x: u8,
    y: u8,
}

trait Operator {
    fn apply(&self) -> u8;
    #[instrument_gpu]
    fn provided(&self) -> u8 {
        self.apply() + 1
    }
}

impl<T: Copy + Unpin> Csr<T> {
    #[instrument_gpu]
    fn pinned(mut self: Pin<&mut Self>, value: T) -> T {
        std::mem::replace(&mut self.0, value)
    }

    #[instrument_gpu]
    async fn borrowed(&mut self) -> &mut T {
        yield_once().await;
        &mut self.0
    }
}

impl<T> Operator for Csr<T> {
    #[instrument_gpu]
    fn apply(&self) -> u8 {
        1
    }
}

mod elsewhere {
    impl super::Csr<f32> {
        #[rangemark::instrument_gpu(domain = crate::OTHER_DOMAIN)]
        pub(super) fn single(&self) -> f32 {
            self.0
        }
    }
}

#[instrument_gpu]
fn generic<'a, T, F: Fn(&T) -> usize + 'a, const N: usize>(
    items: &'a [T; N],
    size: F,
) -> impl Iterator<Item = usize> + 'a
where
    T: 'a,
{
    items.iter().map(size)
}

#[instrument_gpu(fields(x, sum = x + y))]
fn patterns(
    Point { x, y }: Point,
    (a, _): (u8, u8),
    [first, ..]: [u8; 2],
    _: u8,
    shown: impl Display,
) -> String {
    format!("{}{shown}", x + y + a + first)
}

#[instrument_gpu]
unsafe fn dangerous(pointer: *const u8) -> u8 {
    // SAFETY: the caller's promise.
    unsafe { *pointer }
}

#[instrument_gpu]
extern "C" fn foreign(a: u64, b: f64, c: u64, d: u64, e: u64, f: u64, g: u64, h: f32) -> f64 {
    #![allow(clippy::too_many_arguments)]
    (a + 2 * c + 3 * d + 4 * e + 5 * f + 6 * g) as f64 * b + f64::from(h)
}

#[instrument_gpu]
fn diverges() -> ! {
    std::panic::resume_unwind(Box::new(()))
}

#[instrument_gpu]
fn inner_attributes() -> u8 {
    //! Inner documentation.
    #![allow(unused_variables)]
    let unused = 1;
    let _range = 1;
    _range + 1
}

#[track_caller]
#[instrument_gpu]
fn callers_line() -> u32 {
    std::panic::Location::caller().line()
}

macro_rules! make {
    ($(#[$meta:meta])* $vis:vis $name:ident($argument:ident) -> $type:ty $body:block) => {
        #[instrument_gpu(fields($argument))]
        $(#[$meta])*
        $vis fn $name($argument: $type) -> $type $body
    };
    ($whole:item) => {
        #[instrument_gpu]
        $whole
    };
}
make!(#[inline] pub(crate) from_macro(n) -> u8 { n + 1 });
make!(
    fn from_item() {}
);

#[instrument_gpu]
fn gives_a_maker_of_futures() -> impl Fn() -> Pin<Box<dyn Future<Output = u8>>> {
    || Box::pin(async { 4 })
}

#[instrument_gpu]
async fn coerces(text: &str) -> Result<Box<dyn Display + Send>, Box<dyn Error>> {
    #![allow(unused_mut)]
    let mut number: u8 = text.parse()?;
    if number == 0 {
        return Ok(Box::new("none"));
    }
    Ok(Box::new(number))
}

#[instrument_gpu(fields(count = cell.get()))]
async fn opaque<T: Display>(cell: Cell<u8>, mut shown: Vec<T>) -> Option<(impl Display, u8)> {
    yield_once().await;
    Some((shown.pop()?, cell.get()))
}

#[instrument_gpu]
async fn never_ends() -> ! {
    loop {
        yield_once().await;
    }
}

#[test]
fn every_kind_of_function_behaves_the_same_and_is_named_by_its_path() {
    fn sendable<F: Future + Send>(future: F) -> F {
        future
    }
    let subject = subject(|| {
        assert_eq!(pin!(Csr(1)).pinned(2), 1);
        assert_eq!(*block_on(Csr(5).borrowed()), 5);
        assert_eq!((Csr(()).provided(), Csr(1.5).single()), (2, 1.5));
        assert_eq!(generic(&["a", "bc"], |text| text.len()).sum::<usize>(), 3);
        assert_eq!(patterns(Point { x: 1, y: 2 }, (3, 0), [4, 0], 0, '!'), "10!");
        // SAFETY: the pointer is to a live value.
        assert_eq!(unsafe { dangerous(&7) }, 7);
        assert_eq!(foreign(1, 0.5, 2, 3, 4, 5, 6, 0.25), 45.75);
        assert!(std::panic::catch_unwind(|| diverges()).is_err());
        assert_eq!((inner_attributes(), from_macro(1), from_item()), (2, 2, ()));
        assert_eq!(callers_line(), line!());
        assert_eq!(block_on(gives_a_maker_of_futures()()), 4);
        assert_eq!(block_on(coerces("0")).unwrap().to_string(), "none");
        assert_eq!(block_on(sendable(opaque(Cell::new(3), vec!['x']))).unwrap().0.to_string(), "x");
        assert!(crate::harness::poll_once(pin!(never_ends())).is_pending());
    });
    subject.run();
    let names: Vec<_> = subject
        .report()
        .calls()
        .iter()
        .map(|line| line.replace("suite::attribute::", ""))
        .collect();
    let expected = [
        "Csr::borrowed",
        "Csr::pinned",
        "Csr<f32>::single",
        "Operator::provided",
        "Operator::provided/Csr::apply",
        "callers_line",
        "coerces",
        "dangerous",
        "diverges",
        "foreign",
        "from_item",
        "from_macro",
        "generic",
        "gives_a_maker_of_futures",
        "inner_attributes",
        "never_ends",
        "opaque",
        "patterns",
    ];
    assert_eq!(names, expected.map(|name| format!("{name} 1")));
}

#[test]
fn an_async_fn_drops_its_arguments_in_the_usual_order() {
    struct Noisy<'a>(char, &'a RefCell<String>);
    impl Drop for Noisy<'_> {
        fn drop(&mut self) {
            self.1.borrow_mut().push(self.0);
        }
    }
    macro_rules! order {
        ($(#[$attribute:meta])?) => {{
            $(#[$attribute])?
            async fn takes(a: Noisy<'_>, _b: Noisy<'_>, c: Noisy<'_>) {
                let _local = Noisy('l', a.1);
                yield_once().await;
                assert_eq!(c.0, 'c');
            }
            let log = RefCell::default();
            block_on(takes(Noisy('a', &log), Noisy('b', &log), Noisy('c', &log)));
            log.take()
        }};
    }
    assert_eq!([order!(#[instrument_gpu]), order!()], ["lcba"; 2]);
}

#[test]
fn what_cannot_be_marked_gets_a_clear_error() {
    trybuild::TestCases::new().compile_fail("tests/refused/*.rs");
}
