//! The `#[instrument_gpu]` attribute. Use it through the `rangemark` crate, which documents it.
//!
//! It inserts one statement and leaves every other token as it was, so signatures, spans and error
//! messages stay the author's. It uses `proc_macro` alone, as `syn` would multiply the build time.

mod arguments;
mod container;
mod function;
mod return_type;
mod tokens;

use arguments::Arguments;
use function::Function;
use proc_macro::{Delimiter, TokenStream};
use tokens::{Error, code, group};

#[allow(missing_docs, reason = "documented where it is exported")]
#[proc_macro_attribute]
pub fn instrument_gpu(arguments: TokenStream, item: TokenStream) -> TokenStream {
    // The item stays beside an error, so that its callers report none of their own.
    expand(arguments, item.clone())
        .unwrap_or_else(|error| [error.into_tokens(), item].into_iter().collect())
}

fn expand(arguments: TokenStream, item: TokenStream) -> Result<TokenStream, Error> {
    if Arguments::is_skip(&arguments) {
        return Ok(item);
    }
    let arguments = Arguments::parse(arguments)?;
    match container::expand(&arguments, item.clone()) {
        Some(marked) => arguments.check_for_container().map(|()| marked),
        None => Function::parse(item).map(|function| mark(arguments, function)),
    }
}

fn mark(arguments: Arguments, function: Function) -> TokenStream {
    let statements = if function.is_async {
        let parts = [
            arguments.marker("start"),
            code(","),
            group(Delimiter::Brace, async_preamble(&function)),
            code(","),
            group(Delimiter::Brace, function.statements.clone()),
        ];
        vec![
            code("::rangemark::__instrument_async!"),
            group(Delimiter::Brace, parts.into_iter().collect()),
        ]
    } else {
        vec![
            code("let _range ="),
            arguments.marker("range"),
            code(";"),
            function.statements.clone(),
        ]
    };
    function.with_statements(statements.into_iter().collect())
}

/// What makes a body behave inside `async move` as it did in the function.
///
/// A block drops what it captured in the order of first mention, and a function drops its arguments
/// last to first. A `return` of the declared type lets `?` and coercions find that type.
fn async_preamble(function: &Function) -> TokenStream {
    let mut unreached = TokenStream::new();
    for name in function.argument_names.iter().rev() {
        unreached.extend([code("let _ = &"), tokens::one(name.clone()), code(";")]);
    }
    if let Some(hint) = return_type::inference_hint(&function.return_type) {
        unreached.extend([code("return ::rangemark::__private::unreached::<"), hint, code(">();")]);
    }
    let attribute = code("#[allow(unreachable_code)] let () = if false");
    [attribute, group(Delimiter::Brace, unreached), code(";")].into_iter().collect()
}
