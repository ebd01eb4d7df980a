//! The attribute's arguments: `name`, `domain`, `level` and `fields`.

use crate::tokens::{Error, as_group, code, group, is_punct, with_span};
use proc_macro::{Delimiter, Span, TokenStream, TokenTree};

#[derive(Default)]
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
