//! A counter with what other threads counted for the range: in its context, or polling its children.

use super::{Shown, Subject, SubjectKind};
use crate::analyses::totals::Totals;
use crate::event::Number;
use crate::names::Kind;
use crate::table::Cell;

const ONLY_SUMS: &str = "not collected: sums past RANGEMARK_TRACE_LIMIT, or in totals of version 1, do not say which thread worked for which";
const NOT_SPLIT: &str = "undefined: --by does not split the work of other threads";

impl Shown<'_> {
    /// A sampled counter is of a whole device anyway, and a derived counter has no threads of its own.
    pub(super) fn has_all_threads(&self) -> bool {
        !self.columns().is_empty() && self.kind().0 == Kind::Exact
    }

    fn elsewhere(&self, row: &Subject<'_>, totals: &Totals) -> Result<i128, String> {
        let profile = row.profile;
        let each = self.columns().iter().map(|&column| {
            match totals.amount(column, profile.pass_of(column)) {
                Ok(amount) => amount.lost.map_or(Ok(amount.elsewhere), |reason| {
                    Err(profile.names.reasons[reason].clone())
                }),
                Err(_) => Err("not collected: some calls of the range lack it".into()),
            }
        });
        each.reduce(|a, b| Ok(a?.saturating_add(b?))).unwrap_or(Ok(0))
    }

    /// Blank where the counter has no total.
    pub(crate) fn all_threads(&self, row: &Subject<'_>) -> Cell {
        let applies = row.kind == SubjectKind::Range && self.has_all_threads();
        let Some(Ok(figure)) = row.counter(self).filter(|_| applies) else { return Cell::Blank };
        if self.is_of_kernels() {
            return Cell::Exact(figure.total);
        }
        match self.elsewhere(row, row.whole) {
            _ if self.has_sums || !row.whole.has_each_call() => Cell::Unknown(ONLY_SUMS.into()),
            Err(reason) => Cell::Unknown(reason.into()),
            Ok(more) if more != 0 && row.totals.calls != row.whole.calls => {
                Cell::Unknown(NOT_SPLIT.into())
            }
            Ok(more) => Cell::Exact(figure.total.plus(Number::Integer(more))),
        }
    }
}
