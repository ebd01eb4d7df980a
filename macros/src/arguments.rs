//! The attribute's arguments: `name`, `domain`, `level` and `fields`.

use crate::tokens::{Error, as_group, code, flatten, group, is_punct, is_word, one, with_span};
use proc_macro::{Delimiter, Literal, Span, TokenStream, TokenTree};

#[derive(Clone, Default)]
pub(crate) struct Arguments {
    name: Option<TokenStream>,
    domain: Option<TokenStream>,
    level: Option<TokenStream>,
    fields: Option<TokenStream>,
}

const EXPECTED: &str =
    "expected `name = \"...\"`, `domain = PATH`, `level = N` or `fields(key = value, ...)`";

impl Arguments {
    pub(crate) fn parse(stream: TokenStream) -> Result<Self, Error> {
        let tokens: Vec<_> = stream.into_iter().collect();
        let mut arguments = Self::default();
        for argument in tokens.split(|token| is_punct(token, ',')) {
            let Some((key, rest)) = argument.split_first() else { continue };
            let assigned = match rest {
                [equals, value @ ..] if is_punct(equals, '=') && !value.is_empty() => {
                    Some(value.iter().cloned().collect())
                }
                _ => None,
            };
            let listed = match rest {
                [list] => as_group(list, Delimiter::Parenthesis).map(|list| list.stream()),
                _ => None,
            };
            let (place, value) = match (key.to_string().as_str(), assigned, listed) {
                ("name", Some(value), _) => (&mut arguments.name, value),
                ("domain", Some(value), _) => (&mut arguments.domain, value),
                ("level", Some(value), _) => (&mut arguments.level, checked_level(value)?),
                ("fields", _, Some(value)) => (&mut arguments.fields, value),
                ("skip" | "skip_all", ..) => {
                    return Err(Error::new(
                        key.span(),
                        "remove this: arguments are captured only when listed in `fields(...)`",
                    ));
                }
                _ => return Err(Error::new(key.span(), EXPECTED)),
            };
            if place.replace(value).is_some() {
                return Err(Error::new(key.span(), format!("`{key}` is given twice")));
            }
        }
        Ok(arguments)
    }

    /// Whether the arguments are `skip`, which leaves an item out of its `impl` or `mod`.
    pub(crate) fn is_skip(stream: &TokenStream) -> bool {
        stream.to_string() == "skip"
    }

    pub(crate) fn check_for_container(&self) -> Result<(), Error> {
        let Some(own) = self.name.as_ref().or(self.fields.as_ref()) else { return Ok(()) };
        let span = own.clone().into_iter().next().map_or(Span::call_site(), |token| token.span());
        Err(Error::new(
            span,
            "an `impl` or a `mod` takes `domain` and `level`; put `name` and `fields` on a function",
        ))
    }

    /// For the items of a module, where a path that was written outside it needs a `super`.
    pub(crate) fn within_module(&self) -> Self {
        let path = flatten(self.domain.clone().unwrap_or_default());
        let rest = match &path[..] {
            [first, _, _, rest @ ..] if is_word(first, "self") => rest,
            [first, more @ ..] if more.is_empty() || is_word(first, "super") => &path,
            _ => return self.clone(),
        };
        let outer = with_span(code("super::"), path[0].span());
        Self { domain: Some(outer.into_iter().chain(rest.to_vec()).collect()), ..self.clone() }
    }

    pub(crate) fn named(&self, name: Option<&str>) -> Self {
        Self { name: name.map(|name| one(Literal::string(name))), ..self.clone() }
    }

    /// The expression that begins or starts the range.
    pub(crate) fn marker(self, kind: &str) -> TokenStream {
        let parts = [
            code(kind),
            self.domain.unwrap_or_else(|| with_span(code("crate::GPU_DOMAIN"), Span::call_site())),
            self.level.unwrap_or_else(|| code("1")),
            group(Delimiter::Bracket, self.name.unwrap_or_default()),
            group(Delimiter::Bracket, self.fields.unwrap_or_default()),
        ];
        let listed = parts.into_iter().flat_map(|part| [code(","), part]).skip(1).collect();
        [code("::rangemark::__function_marker!"), group(Delimiter::Parenthesis, listed)]
            .into_iter()
            .collect()
    }
}

/// Catches `level = "debug"`, as `tracing` spells it.
fn checked_level(value: TokenStream) -> Result<TokenStream, Error> {
    match value.clone().into_iter().next() {
        Some(TokenTree::Literal(text)) if text.to_string().starts_with('"') => {
            Err(Error::new(text.span(), "a level is a number from 1 to 254, such as `level = 2`"))
        }
        _ => Ok(value),
    }
}
