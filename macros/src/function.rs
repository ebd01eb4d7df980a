//! As much of a function as the attribute has to know.

use crate::return_type;
use crate::tokens::{Error, as_group, find_outside_angles, flatten, is_punct, is_word, split};
use proc_macro::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};

pub(crate) struct Function {
    /// Everything before the body, untouched.
    signature: Vec<TokenTree>,
    body_span: Span,
    /// The body's inner attributes, which have to stay first.
    attributes: TokenStream,
    pub(crate) statements: TokenStream,
    pub(crate) is_async: bool,
    /// `self`, and the arguments that are a name and not a pattern.
    pub(crate) argument_names: Vec<Ident>,
    /// Empty if none is written.
    pub(crate) return_type: Vec<TokenTree>,
}

impl Function {
    pub(crate) fn parse(item: TokenStream) -> Result<Self, Error> {
        let misplaced = || {
            Error::new(
                Span::call_site(),
                "`#[instrument_gpu]` goes on a function that has a body, an `impl` or an inline `mod`",
            )
        };
        let mut signature: Vec<_> = item.into_iter().collect();
        while let [TokenTree::Group(whole)] = &signature[..] {
            signature = whole.stream().into_iter().collect();
        }
        let body = flatten(signature.pop());
        let body =
            body.first().and_then(|body| as_group(body, Delimiter::Brace)).ok_or_else(misplaced)?;

        let flat = flatten(signature.clone());
        let keyword = flat.iter().position(|token| is_word(token, "fn")).ok_or_else(misplaced)?;
        let (qualifiers, rest) = flat.split_at(keyword);
        if let Some(constant) = qualifiers.iter().find(|token| is_word(token, "const")) {
            let message = "`#[instrument_gpu]` cannot mark a `const fn`, as a range needs a clock; \
                           remove `const`, or mark the caller";
            return Err(Error::new(constant.span(), message));
        }
        let is_async = qualifiers.iter().any(|token| is_word(token, "async"));

        let list =
            find_outside_angles(rest, |token| as_group(token, Delimiter::Parenthesis).is_some())
                .ok_or_else(misplaced)?;
        let return_type = match &rest[list + 1..] {
            [minus, _, after @ ..] if is_punct(minus, '-') => {
                after.iter().take_while(|token| !is_word(token, "where")).cloned().collect()
            }
            _ => Vec::new(),
        };
        if !is_async && return_type::is_future(&return_type) {
            let message = "`#[instrument_gpu]` would time the making of this future, not its work; write an \
                           `async fn`, or keep the guard of `rangemark::start!` inside the `async` block";
            return Err(Error::new(return_type[0].span(), message));
        }

        let (attributes, statements) = split_inner_attributes(body.stream());
        let argument_names =
            as_group(&rest[list], Delimiter::Parenthesis).map(argument_names).unwrap_or_default();
        Ok(Self {
            signature,
            body_span: body.span(),
            attributes,
            statements,
            is_async,
            argument_names,
            return_type,
        })
    }

    pub(crate) fn with_statements(self, statements: TokenStream) -> TokenStream {
        let mut body =
            Group::new(Delimiter::Brace, [self.attributes, statements].into_iter().collect());
        body.set_span(self.body_span);
        self.signature.into_iter().chain([body.into()]).collect()
    }
}

fn split_inner_attributes(body: TokenStream) -> (TokenStream, TokenStream) {
    let mut attributes: Vec<_> = body.into_iter().collect();
    let is_attribute =
        |tokens: &&[TokenTree]| is_punct(&tokens[0], '#') && is_punct(&tokens[1], '!');
    let statements =
        attributes.split_off(3 * attributes.chunks_exact(3).take_while(is_attribute).count());
    (attributes.into_iter().collect(), statements.into_iter().collect())
}

fn argument_names(list: &Group) -> Vec<Ident> {
    let tokens = flatten(list.stream());
    let name = |argument: &[TokenTree]| {
        let pattern = &argument
            [..argument.iter().position(|token| is_punct(token, ':')).unwrap_or(argument.len())];
        let is_path = argument.get(pattern.len() + 1).is_some_and(|token| is_punct(token, ':'));
        match pattern {
            // An attribute may be a `cfg` that removes the argument.
            [first, ..] if is_punct(first, '#') => None,
            [.., TokenTree::Ident(name)] if name.to_string() == "self" => Some(name.clone()),
            [.., TokenTree::Ident(name)] if name.to_string() != "_" && !is_path => {
                Some(name.clone())
            }
            _ => None,
        }
    };
    split(&tokens, ',').into_iter().filter_map(name).collect()
}
