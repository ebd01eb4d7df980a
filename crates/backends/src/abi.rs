//! Declaring a vendor's structs and constants so that a C compiler can check them.

/// Declares constants and structs, each beside its name in C. For the tests it lists in `FACTS`
/// what the header has to confirm. A struct marked `whole` has every member; the others may stop early.
macro_rules! abi {
    (
        $(const $constant:ident: $kind:ty = $value:literal as $c_constant:ident;)*
        $(
            $(#[$attribute:meta])*
            struct $name:ident as $c:ident $($whole:ident)? { $($member:ident: $type:ty,)* }
        )*
    ) => {
        $(pub(crate) const $constant: $kind = $value;)*
        $(
            $(#[$attribute])*
            #[repr(C)]
            #[derive(Clone, Copy)]
            #[allow(non_snake_case)]
            pub(crate) struct $name {
                $(pub(crate) $member: $type,)*
            }
        )*

        #[cfg(test)]
        pub(crate) const FACTS: &[(&str, u64)] = &[
            $((stringify!($c_constant), $constant as u64),)*
            $(
                $((concat!("sizeof(", stringify!($c), ") /* ", stringify!($whole), " */"), size_of::<$name>() as u64),)?
                $(
                    (concat!("offsetof(", stringify!($c), ", ", stringify!($member), ")"), std::mem::offset_of!($name, $member) as u64),
                    (concat!("sizeof(((", stringify!($c), " *)0)->", stringify!($member), ")"), size_of::<$type>() as u64),
                )*
            )*
        ];
    };
}

/// Declares a struct of a library's functions, and `load`, which finds them by their own names.
macro_rules! functions {
    ($name:ident { $($function:ident($($argument:ty),*) -> $result:ty;)* }) => {
        #[allow(non_snake_case)]
        pub(super) struct $name {
            $(pub(super) $function: unsafe extern "C" fn($($argument),*) -> $result,)*
        }

        impl $name {
            pub(super) fn load(library: &rangemark_sys::library::Library) -> anyhow::Result<Self> {
                Ok(Self {$(
                    // SAFETY: the type is the header's.
                    $function: std::ffi::CString::new(stringify!($function)).ok().and_then(|name| unsafe { library.function(&name) })
                        .ok_or_else(|| anyhow::anyhow!(concat!("the library lacks ", stringify!($function))))?,
                )*})
            }
        }
    };
}
