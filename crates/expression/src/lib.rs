//! Derived counters: the language of AMD's `counter_defs.yaml`, which `--derive` shares.
//!
//! A counter may have instances, such as one per cache channel. Inside `reduce` and `select` its
//! name stands for each of them, and elsewhere for their sum, so a ratio is one of sums. This
//! crate's Rust interface may change in any release.

mod instances;
mod parse;
mod tokens;

pub use instances::Instances;
pub use tokens::expand;

use anyhow::{Context, Result};
use instances::{Operator, Reduction};

#[derive(Debug)]
enum Step {
    Number(f64),
    Input(String),
    Apply(Operator),
    /// Over these dimensions, or over all.
    Reduce(Reduction, Option<Vec<String>>),
    Select(String, Vec<u32>),
}

/// A parsed expression, as steps on a stack.
#[derive(Debug)]
pub struct Expression {
    steps: Vec<Step>,
    is_ratio: bool,
}

impl Expression {
    /// The counters that it reads, each once. `accumulate(X,HIGH_RES)` is one, spelt so.
    pub fn inputs(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for step in &self.steps {
            match step {
                Step::Input(name) if !names.contains(&&**name) => names.push(name),
                _ => {}
            }
        }
        names
    }

    /// Whether it divides by anything but a constant.
    pub fn is_ratio(&self) -> bool {
        self.is_ratio
    }

    /// Its value, or why it has none.
    pub fn evaluate(&self, mut input: impl FnMut(&str) -> Result<Instances>) -> Result<f64> {
        let mut stack = Vec::<Instances>::new();
        for step in &self.steps {
            let mut pop = || stack.pop().context("a step lacks its operand");
            let value = match step {
                Step::Number(number) => Instances::from(*number),
                Step::Input(name) => input(name)?,
                Step::Apply(operator) => {
                    let right = pop()?;
                    pop()?.apply(*operator, &right)?
                }
                Step::Reduce(reduction, over) => pop()?.reduce(*reduction, over.as_deref())?,
                Step::Select(dimension, places) => pop()?.select(dimension, places)?,
            };
            stack.push(value);
        }
        let value = stack.pop().map(|value| value.sum()).filter(|value| value.is_finite());
        value.context("the result is too large")
    }
}

#[cfg(test)]
mod tests;
