//! An analysis's answer as rows and columns, which every writer can render.

use crate::event::{Number, Value};
use serde::{Serialize, Serializer};
use std::borrow::Cow;

#[derive(Clone)]
pub(crate) enum Cell {
    /// The column does not apply to the row.
    Blank,
    /// The value is not known, for this reason.
    Unknown(Cow<'static, str>),
    Exact(Number),
    AtLeast(Number),
    Text(String),
    Flag(bool),
    /// Names, outermost first.
    Path(Vec<String>),
    /// Ranks, in rising order.
    Ranks(Vec<u64>),
    /// A size along three axes.
    Size([u64; 3]),
    Fields(Vec<(Box<str>, Value)>),
}

impl Cell {
    /// The cell's number, whether exact or a lower bound.
    pub(crate) fn number(&self) -> Option<Number> {
        if let Self::Exact(number) | Self::AtLeast(number) = self { Some(*number) } else { None }
    }

    pub(crate) fn exact(&self) -> Option<Number> {
        if let Self::Exact(number) = self { Some(*number) } else { None }
    }

    pub(crate) fn integer(number: impl Into<Option<u64>>) -> Self {
        number.into().map_or(Self::Blank, |number| Self::Exact(Number::Integer(number.into())))
    }

    pub(crate) fn float(number: Option<f64>) -> Self {
        number.map_or(Self::Blank, |number| Self::Exact(Number::Float(number)))
    }

    pub(crate) fn text(text: Option<impl Into<String>>) -> Self {
        text.map_or(Self::Blank, |text| Self::Text(text.into()))
    }

    pub(crate) fn path(names: Vec<&str>) -> Self {
        Self::Path(names.into_iter().map(Into::into).collect())
    }

    /// A number that is only a lower bound unless `is_exact`.
    pub(crate) fn bounded(number: u64, is_exact: bool) -> Self {
        (if is_exact { Self::Exact } else { Self::AtLeast })(Number::Integer(number.into()))
    }
}

impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Text(text) => text.serialize(serializer),
            Self::Flag(flag) => flag.serialize(serializer),
            Self::Path(names) => names.serialize(serializer),
            Self::Ranks(ranks) => ranks.serialize(serializer),
            Self::Size(size) => size.serialize(serializer),
            Self::Fields(fields) => serializer.collect_map(fields.iter().map(|(a, b)| (a, b))),
            _ => self.number().serialize(serializer),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unit<'a> {
    /// Shown with every digit.
    Count,
    Percent,
    /// A part of the best that could be, from 0 to 1. Shown in percent.
    Fraction,
    PerSecond,
    Of(&'a str),
}

pub(crate) const NS: Unit<'static> = Unit::Of("ns");

impl Unit<'_> {
    pub(crate) fn is_more_better(self) -> bool {
        matches!(self, Self::Fraction | Self::PerSecond)
    }
}

/// A unit that outlives its profile.
pub(crate) enum OwnedUnit {
    Fixed(Unit<'static>),
    Of(String),
}

impl OwnedUnit {
    pub(crate) fn new(unit: Unit<'_>) -> Self {
        Self::Fixed(match unit {
            Unit::Count => Unit::Count,
            Unit::Percent => Unit::Percent,
            Unit::Fraction => Unit::Fraction,
            Unit::PerSecond => Unit::PerSecond,
            Unit::Of(name) => return Self::Of(name.into()),
        })
    }

    pub(crate) fn unit(&self) -> Unit<'_> {
        match self {
            Self::Fixed(unit) => *unit,
            Self::Of(name) => Unit::Of(name),
        }
    }
}

/// Where a terminal shows a table. The JSON has every table.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Placement {
    /// The table was asked for, and takes the place of the ranges, in the CSV too.
    Alone,
    /// Under the ranges.
    Below,
    /// Under `--why`.
    Why,
    #[default]
    Nowhere,
}

#[derive(Default)]
pub(crate) struct Table {
    /// The table's key in the JSON.
    pub(crate) key: &'static str,
    /// The table's tab on the page. Empty for none.
    pub(crate) title: &'static str,
    pub(crate) placement: Placement,
    /// The heading of the rows' names.
    pub(crate) subject: &'static str,
    /// The keys of the JSON and the CSV. The end of a key gives its unit, and a `?` after it leaves
    /// the key out of the JSON where its cell is blank.
    pub(crate) keys: &'static [&'static str],
    /// The key and the heading of each column that a person is shown.
    pub(crate) headings: &'static [(&'static str, &'static str)],
    /// What a person is shown as each row's name, and the row's cells.
    pub(crate) rows: Vec<(String, Vec<Cell>)>,
    /// What to say in place of no rows.
    pub(crate) if_empty: &'static str,
    /// The notes that go with the table.
    pub(crate) notes: Vec<String>,
}

pub(crate) struct Column {
    pub(crate) key: &'static str,
    pub(crate) heading: &'static str,
    pub(crate) unit: Unit<'static>,
    /// The column's place among a row's cells.
    pub(crate) place: usize,
}

impl Table {
    pub(crate) fn plain_keys(&self) -> impl Iterator<Item = &'static str> {
        self.keys.iter().map(|key| key.trim_end_matches('?'))
    }

    /// The columns that a person is shown.
    pub(crate) fn columns(&self) -> impl Iterator<Item = Column> {
        self.headings.iter().filter_map(|&(key, heading)| {
            let unit = match key.rsplit('_').next() {
                Some("ns") => NS,
                Some("bytes") => Unit::Of("B"),
                Some("second") => Unit::PerSecond,
                _ => Unit::Count,
            };
            Some(Column {
                key,
                heading,
                unit,
                place: self.plain_keys().position(|its| its == key)?,
            })
        })
    }
}

impl Serialize for Table {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.rows.iter().map(|(_, cells)| {
            let members = self.keys.iter().zip(cells);
            let present =
                members.filter(|(key, cell)| !(key.ends_with('?') && matches!(cell, Cell::Blank)));
            indexmap::IndexMap::<_, _>::from_iter(
                present.map(|(key, cell)| (key.trim_end_matches('?'), cell)),
            )
        }))
    }
}
