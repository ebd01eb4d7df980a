//! Which rows a report shows. It changes no number.

use super::Row;
use std::cmp::Reverse;

/// The default shows all.
#[derive(Clone, Default)]
pub struct Filter {
    /// Any of these, if there are any.
    pub domains: Vec<String>,
    /// Names that contain any of these, in any case, if there are any.
    pub names: Vec<String>,
    /// Paths of at most this many names.
    pub depth: Option<usize>,
    /// Of those, the longest.
    pub top: Option<usize>,
}

impl Filter {
    fn admits(&self, row: &Row<'_>) -> bool {
        let has = |part: &String| row.label.name.to_lowercase().contains(&part.to_lowercase());
        self.depth.is_none_or(|depth| row.depth < depth)
            && (self.domains.is_empty()
                || self.domains.iter().any(|domain| **domain == *row.label.domain))
            && (self.names.is_empty() || self.names.iter().any(has))
    }

    /// The rows that match, with their ancestors for a tree to hang them on.
    pub(super) fn apply<'a>(&self, mut rows: Vec<Row<'a>>) -> Vec<Row<'a>> {
        let mut matches: Vec<_> =
            (0..rows.len()).filter(|&index| self.admits(&rows[index])).collect();
        if let Some(top) = self.top {
            matches.sort_by_key(|&index| Reverse(rows[index].weight));
            matches.truncate(top);
        }
        if matches.len() == rows.len() {
            return rows;
        }
        rows.iter_mut().for_each(|row| row.is_match = false);
        matches.into_iter().for_each(|index| rows[index].is_match = true);
        // Backwards, a row is an ancestor of one that is kept if it is the first that is less deep.
        let (mut kept, mut has_sibling) = (Vec::<Row<'_>>::new(), Vec::new());
        for mut row in rows.into_iter().rev() {
            if row.is_match || kept.last().is_some_and(|next| next.depth > row.depth) {
                has_sibling.resize(row.depth + 1, false);
                row.is_last_child = !std::mem::replace(&mut has_sibling[row.depth], true);
                kept.push(row);
            }
        }
        kept.reverse();
        kept
    }
}
