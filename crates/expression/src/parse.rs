//! From text to steps, by recursive descent.

use crate::instances::{Operator, Reduction};
use crate::tokens::{self, MAX_DEPTH, MAX_LENGTH, is_name, is_number};
use crate::{Expression, Step};
use anyhow::{Error, Result, anyhow, ensure};
use std::str::FromStr;

struct Parser<'a> {
    rest: &'a str,
    parsed: Expression,
    depth: usize,
    /// Whether names stand for each of their instances here.
    is_per_instance: bool,
}

impl FromStr for Expression {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        ensure!(text.len() <= MAX_LENGTH, "it is longer than {MAX_LENGTH} bytes");
        let parsed = Self { steps: Vec::new(), is_ratio: false };
        let mut parser = Parser { rest: text, parsed, depth: 0, is_per_instance: false };
        parser.sum()?;
        parser.take("an operator", |token| token.is_empty().then_some(()))?;
        Ok(parser.parsed)
    }
}

impl<'a> Parser<'a> {
    /// The next token, if `pick` makes something of it.
    fn try_take<T>(&mut self, pick: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let mut rest = self.rest;
        pick(tokens::next(&mut rest)).inspect(|_| self.rest = rest)
    }

    fn take<T>(&mut self, wanted: &str, pick: impl FnOnce(&'a str) -> Option<T>) -> Result<T> {
        self.try_take(pick).ok_or_else(|| match tokens::next(&mut self.rest) {
            "" => anyhow!("expected {wanted} at the end"),
            token => anyhow!("expected {wanted} before {token:?}"),
        })
    }

    fn skip(&mut self, symbol: &str) -> bool {
        self.try_take(|token| (token == symbol).then_some(())).is_some()
    }

    fn expect(&mut self, symbol: &str) -> Result<()> {
        self.take(&format!("{symbol:?}"), |token| (token == symbol).then_some(()))
    }

    fn name(&mut self, wanted: &str) -> Result<&'a str> {
        self.take(wanted, |token| is_name(token).then_some(token))
    }

    /// Items in square brackets, separated by commas.
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("[")?;
        let mut items = vec![item(self)?];
        while self.skip(",") {
            items.push(item(self)?);
        }
        self.expect("]").map(|()| items)
    }

    fn chain(
        &mut self,
        operators: [(&str, Operator); 2],
        operand: fn(&mut Self) -> Result<()>,
    ) -> Result<()> {
        operand(self)?;
        while let Some((_, operator)) =
            self.try_take(|token| operators.into_iter().find(|(symbol, _)| token == *symbol))
        {
            let start = self.parsed.steps.len();
            operand(self)?;
            self.parsed.is_ratio |= operator == Operator::Divide
                && self.parsed.steps[start..].iter().any(|step| matches!(step, Step::Input(_)));
            self.parsed.steps.push(Step::Apply(operator));
        }
        Ok(())
    }

    fn sum(&mut self) -> Result<()> {
        self.chain([("+", Operator::Add), ("-", Operator::Subtract)], |parser| {
            parser.chain([("*", Operator::Multiply), ("/", Operator::Divide)], Self::operand)
        })
    }

    fn operand(&mut self) -> Result<()> {
        self.depth += 1;
        ensure!(self.depth <= MAX_DEPTH, "it is nested more than {MAX_DEPTH} deep");
        let number = |token: &str| token.parse().ok().filter(|_| is_number(token));
        if let Some(number) = self.try_take(number) {
            self.parsed.steps.push(Step::Number(number));
        } else if self.skip("-") {
            self.parsed.steps.push(Step::Number(0.0));
            self.operand()?;
            self.parsed.steps.push(Step::Apply(Operator::Subtract));
        } else if self.skip("(") {
            self.sum()?;
            self.expect(")")?;
        } else {
            let name = self.name("a number, a counter or \"(\"")?;
            if self.skip("(") {
                self.call(name)?;
            } else {
                self.parsed.steps.push(Step::Input(name.into()));
            }
            if !self.is_per_instance {
                self.parsed.steps.push(Step::Reduce(Reduction::Sum, None));
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn call(&mut self, function: &str) -> Result<()> {
        match function {
            "accumulate" => {
                let counter = self.name("a counter")?;
                self.expect(",")?;
                let resolution = self.take("HIGH_RES, LOW_RES or NONE", |token| {
                    ["HIGH_RES", "LOW_RES", "NONE"].into_iter().find(|known| token == *known)
                })?;
                self.parsed.steps.push(Step::Input(match resolution {
                    "NONE" => counter.into(),
                    _ => format!("accumulate({counter},{resolution})"),
                }));
            }
            "reduce" => {
                self.first_argument()?;
                let reduction = self.take("sum, avr, min or max", Reduction::named)?;
                let dimension = |parser: &mut Self| parser.name("a dimension").map(Into::into);
                let over = self.skip(",").then(|| self.list(dimension)).transpose()?;
                self.parsed.steps.push(Step::Reduce(reduction, over));
            }
            "select" => {
                self.first_argument()?;
                let selections = self.list(|parser| {
                    let dimension = parser.name("a dimension")?.into();
                    parser.expect("=")?;
                    let places = parser
                        .list(|parser| parser.take("an index", |token| token.parse().ok()))?;
                    Ok(Step::Select(dimension, places))
                })?;
                self.parsed.steps.extend(selections);
            }
            _ => return Err(anyhow!("{function} is not reduce, select or accumulate")),
        }
        self.expect(")")
    }

    fn first_argument(&mut self) -> Result<()> {
        let was_per_instance = std::mem::replace(&mut self.is_per_instance, true);
        self.sum()?;
        self.is_per_instance = was_per_instance;
        self.expect(",")
    }
}
