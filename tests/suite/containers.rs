//! `#[instrument_gpu]` on an `impl` and on a `mod`.

use crate::OTHER_DOMAIN;
use crate::harness::block_on;
use rangemark::instrument_gpu;
use rangemark::testing::capture;

fn calls(work: impl FnOnce()) -> Vec<String> {
    let mut rows = Vec::from_iter(
        capture(work).iter().map(|row| format!("{} {}", row.domain, row.path.join("/"))),
    );
    rows.sort();
    rows
}

pub struct Csr<T, const N: usize = 2>(T);

#[instrument_gpu]
impl<T: Copy + Into<f64>, const N: usize> self::Csr<T, N>
where
    for<'a> &'a T: Sized,
{
    #![allow(clippy::unused_self)]

    pub const SHIFTED: usize = if N < 3 { 1 << N } else { 0 };
    pub const DOUBLE: fn(u8) -> u8 = |x| 2 * x;

    pub const fn new(value: T) -> Self {
        Self(value)
    }

    /// Documented.
    #[inline]
    #[must_use]
    pub fn spmv(&self) -> Csr<f64, { 1 + 2 }> {
        self.private();
        self.within_crate();
        self.skipped();
        self.renamed();
        Csr(self.0.into())
    }

    pub async fn r#loop(&self) {}

    pub fn later(&self) -> impl Future<Output = ()> + use<T, N> {
        std::future::ready(())
    }

    pub extern "C" fn callback() {}

    #[cfg(any())]
    pub fn absent(&self) -> Missing {}

    fn private(&self) {}

    pub(crate) fn within_crate(&self) {}

    #[instrument_gpu(skip)]
    pub fn skipped(&self) {}

    #[instrument_gpu(name = "own name")]
    pub fn renamed(&self) {}
}

#[instrument_gpu(domain = OTHER_DOMAIN)]
impl<'a, T> std::ops::Neg for &'a Csr<T> {
    type Output = &'a T;

    fn neg(self) -> &'a T {
        &self.0
    }
}

macro_rules! generated {
    ($type:ty, $visibility:vis $name:ident $body:block, $item:item) => {
        #[instrument_gpu]
        impl $type {
            $visibility fn $name() $body
            $item
        }
    };
}
generated!(Csr<u8, 9>, pub first { Self::second() }, pub fn second() {});

#[test]
fn an_impl_marks_its_public_methods_but_those_that_cannot_be_or_say_otherwise() {
    const MATRIX: Csr<u8> = Csr::new(1);
    let found = calls(|| {
        assert_eq!(
            (MATRIX.spmv().0, *-&MATRIX, Csr::<u8>::DOUBLE(2), Csr::<u8>::SHIFTED),
            (1.0, 1, 4, 4)
        );
        block_on(MATRIX.r#loop());
        block_on(MATRIX.later());
        Csr::<u8>::callback();
        Csr::first();
    });
    let expected = [
        "mylib Csr::callback",
        "mylib Csr::first",
        "mylib Csr::first/Csr::second",
        "mylib Csr::loop",
        "mylib Csr::spmv",
        "mylib Csr::spmv/own name",
        "other Csr::neg",
    ];
    assert_eq!(found, expected);
}

#[instrument_gpu]
mod solver {
    //! An inner attribute.

    use std::fmt::{self, Display};

    pub struct Grid {
        pub side: usize,
    }

    static SMALL: Grid = Grid { side: 2 };

    impl Grid {
        pub fn cells(&self) -> usize {
            self.side * self.side
        }
    }

    impl Display for Grid {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            self.side.fmt(f)
        }
    }

    pub fn solve() -> String {
        format!("{SMALL} {}", SMALL.cells() + inner::relax() + left_out::relax() + skipped())
    }

    #[instrument_gpu(skip)]
    pub fn skipped() -> usize {
        0
    }

    mod inner {
        pub fn relax() -> usize {
            1
        }
    }

    #[instrument_gpu(skip)]
    mod left_out {
        pub fn relax() -> usize {
            2
        }
    }
}

#[test]
fn a_module_marks_every_pub_fn_within_it() {
    let solve = "mylib suite::containers::solver::solve";
    let expected = ["", "/Grid::cells", "/suite::containers::solver::inner::relax"]
        .map(|child| format!("{solve}{child}"));
    assert_eq!(calls(|| assert_eq!(solver::solve(), "2 7")), expected);
}
