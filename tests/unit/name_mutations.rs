//! The compiler's names of types, whose form it does not promise.

#[allow(clippy::duplicate_mod, reason = "the client keeps it to itself")]
#[path = "../../src/client/function_name.rs"]
mod function_name;

#[test]
fn mutations_of_a_functions_type_name() {
    let valid = [
        "<mylib::Csr<_> as mylib::Op>::apply::SITE::Here",
        "mylib::<impl mylib::Op<fn(u8) -> [u8; 2]> for (é::Csr<'_, f32>,)>::apply::{{closure}}::SITE::Here",
    ];
    fuzz::Target::new(valid).words(&["::", " as ", "impl ", " for ", "->", "<_>"]).run(|input| {
        let text = std::string::String::from_utf8_lossy(input);
        let name = function_name::from_type_name(&text);
        assert!(name.as_bytes().len() <= text.len());
        assert!(name.is_cut() || str::from_utf8(name.as_bytes()).is_ok());
        !name.as_bytes().is_empty()
    });
}
