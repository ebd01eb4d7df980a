//! `range!`, `start!`, `mark!` and `launch!`, and the expansion that they share with `#[instrument_gpu]`.
//!
//! Arguments are evaluated inline behind the check, not in a closure: a closure would put every
//! variable that it borrows on the stack even while the marker is off.

/// Begins a range on this thread, which ends when the returned [`Range`](crate::Range) drops.
///
/// The form is `range!(DOMAIN, [level = N,] "format" [, arguments] [; key = value, ...])`.
/// Format arguments and fields are evaluated only while the marker is on. A field is an integer,
/// a float, a `bool` or a string; `flops` and `bytes` give rates in the report.
///
/// ```
/// # use rangemark::range;
/// # static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
/// let rows = 64;
/// let _pack = range!(GPU_DOMAIN, "pack");
/// let _block = range!(GPU_DOMAIN, "block of {rows}");
/// let _copy = range!(GPU_DOMAIN, "copy"; bytes = 8 * rows, rows);
/// let _tile = range!(GPU_DOMAIN, level = 2, "tile {}", rows / 8);
/// ```
#[macro_export]
macro_rules! range {
    ($($arguments:tt)*) => { $crate::__parse_marker!(range, $($arguments)*) };
}

/// Starts a range that stops when the returned [`Started`](crate::Started) drops, on any thread.
///
/// It takes the arguments of [`range!`]. The range is a child of the one that started it, and no
/// parent to later ones. Per-thread counters are not measured for it.
///
/// ```
/// # static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
/// let upload = rangemark::start!(GPU_DOMAIN, "upload"; bytes = 4096);
/// std::thread::spawn(move || drop(upload)).join().unwrap();
/// ```
#[macro_export]
macro_rules! start {
    ($($arguments:tt)*) => { $crate::__parse_marker!(start, $($arguments)*) };
}

/// Marks an instant. It takes the arguments of [`range!`].
///
/// ```
/// # static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
/// rangemark::mark!(GPU_DOMAIN, "converged"; iterations = 12);
/// ```
#[macro_export]
macro_rules! mark {
    ($($arguments:tt)*) => { $crate::__parse_marker!(mark, $($arguments)*) };
}

/// Notes a kernel that this library times itself, and gives a [`Launch`](crate::Launch) to finish.
///
/// The form is `launch!(DOMAIN, [level = N,] "format" [, arguments])`. The kernel is charged to the
/// ranges that are open here, however late it runs. It needs a recording, and no `--gpu`.
///
/// ```
/// # static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
/// let work = rangemark::launch!(GPU_DOMAIN, "saxpy");
/// # let (start_ns, end_ns) = (1000, 3500);
/// std::thread::spawn(move || work.finish(start_ns, end_ns)).join().unwrap();
/// ```
#[macro_export]
macro_rules! launch {
    ($($arguments:tt)*) => { $crate::__parse_marker!(launch, $($arguments)*) };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __parse_marker {
    ($kind:ident, $domain:path, level = $level:expr, $format:literal $($rest:tt)*) => {
        $crate::__parse_marker!(@split [$kind, $domain, $level, $format] [] $($rest)*)
    };
    ($kind:ident, $domain:path, $format:literal $($rest:tt)*) => {
        $crate::__parse_marker!(@split [$kind, $domain, 1, $format] [] $($rest)*)
    };
    ($kind:ident, $($other:tt)*) => {
        ::core::compile_error!(
            "expected `DOMAIN, [level = N,] \"format\" [, arguments] [; key = value, ...]`; \
             for a name in a variable, write `\"{name}\"`"
        )
    };

    (@split $head:tt [$($seen:tt)*] , $name:ident = $value:expr $(, $($rest:tt)*)?) => {
        $crate::__parse_marker!(@split $head [$($seen)*, $name = $value] $(, $($rest)*)?)
    };
    (@split $head:tt [$($seen:tt)*] , $name:ident = $value:expr ; $($rest:tt)*) => {
        $crate::__parse_marker!(@split $head [$($seen)*, $name = $value] ; $($rest)*)
    };
    (@split $head:tt [$($seen:tt)*] , $value:expr $(, $($rest:tt)*)?) => {
        $crate::__parse_marker!(@split $head [$($seen)*, $value] $(, $($rest)*)?)
    };
    (@split $head:tt [$($seen:tt)*] , $value:expr ; $($rest:tt)*) => {
        $crate::__parse_marker!(@split $head [$($seen)*, $value] ; $($rest)*)
    };
    (@split [$kind:ident, $domain:path, $level:expr, $format:literal] [$($seen:tt)*] $(,)? $(; $($fields:tt)*)?) => {
        $crate::__marker!(
            $kind, $domain, $level,
            $crate::__private::Name::Format($format),
            const { $crate::__private::is_plain($format) },
            ::core::format_args!($format $($seen)*),
            [$($($fields)*)?]
        )
    };
}

/// `$plain` is a constant: true if the site's own name is the range's, so `$formatted` is not used.
#[doc(hidden)]
#[macro_export]
macro_rules! __marker {
    ($kind:ident, $domain:path, $level:expr, $name:expr, $plain:expr, $formatted:expr,
     [$($key:ident $(= $value:expr)?),* $(,)?]) => {{
        if $crate::__private::is_open(&$domain, $level) {
            $crate::__private::rarely();
            let site = $crate::__site!($crate::__private::Site::new(&$domain, $level, $name, ::core::concat!($(::core::stringify!($key), "\0"),*)));
            $crate::__marker!(
                @on $kind site, $plain, [$($key)*], (!$plain).then_some($formatted),
                &[$($crate::__private::Field::new(::core::stringify!($key), &$crate::__marker!(@value $key $($value)?))),*]
            )
        } else {
            $crate::__marker!(@off $kind $domain)
        }
    }};

    (@value $key:ident) => { $key };
    (@value $key:ident $value:expr) => { $value };
    (@bare $plain:expr, []) => { $plain };
    (@bare $plain:expr, $keys:tt) => { false };

    (@on range $site:ident, $plain:expr, $keys:tt, $name:expr, $fields:expr) => {
        if $crate::__marker!(@bare $plain, $keys) {
            $site.begin()
        } else if $site.is_on() {
            $site.begin_with($name, $fields)
        } else {
            $crate::__private::Site::not_begun()
        }
    };
    (@on launch $site:ident, $plain:expr, [$($key:ident)+], $name:expr, $fields:expr) => {
        ::core::compile_error!("a launch has no fields; give them to the range around it")
    };
    (@on $kind:ident $site:ident, $plain:expr, $keys:tt, $name:expr, $fields:expr) => {
        if $site.is_on() { $site.$kind($name, $fields) } else { $crate::__marker!(@off $kind) }
    };
    (@off range $domain:path) => { $crate::__private::skip(&$domain) };
    (@off start $($domain:path)?) => { $crate::__private::Site::not_started() };
    (@off launch $($domain:path)?) => { $crate::__private::Site::not_launched() };
    (@off mark $($domain:path)?) => {{}};
}

/// The marker that `#[instrument_gpu]` inserts. An empty name stands for the function's path.
#[doc(hidden)]
#[macro_export]
macro_rules! __function_marker {
    ($kind:ident, $domain:path, $level:expr, [$($name:expr)?], $fields:tt) => {
        $crate::__marker!(
            $kind, $domain, $level, $crate::__function_marker!(@name $($name)?),
            true, ::core::format_args!(""), $fields
        )
    };
    (@name $name:expr) => { $crate::__private::Name::Written($name) };
    (@name) => {
        $crate::__private::Name::Function({
            struct Here;
            ::core::any::type_name::<Here>
        })
    };
}
