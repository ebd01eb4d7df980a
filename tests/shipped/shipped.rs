//! The suite's model and hostile hosts with the feature `client` alone, recording through `librangemark.so`.

#[allow(dead_code, unused_imports, reason = "the rest of the suite uses the rest")]
#[path = "../suite/harness/mod.rs"]
mod harness;
#[path = "../suite/model/mod.rs"]
mod model;
#[path = "../suite/plugins.rs"]
mod plugins;
#[allow(unused_imports, reason = "as above")]
#[path = "../suite/survival/mod.rs"]
mod survival;

mod names {
    use rangemark_abi::table::Table;

    pub fn table() -> &'static Table {
        let path = std::env::var_os("RANGEMARK_LIBRARY").unwrap();
        // SAFETY: the library is ours and stays loaded, and the type is its function's.
        unsafe {
            let library = libloading::Library::new(path).unwrap();
            library.get::<extern "C" fn() -> &'static Table>(rangemark_abi::COLLECTOR).unwrap()()
        }
    }
}

const HAS_OWN_COLLECTOR: bool = false;
static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
rangemark::export_c_toggles!(GPU_DOMAIN, mylib);
