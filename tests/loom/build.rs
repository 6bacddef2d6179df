//! Takes the models out of the manual, so that they are compiled and run with the others.

use std::path::Path;
use std::{env, fs, io};

const PAGE: &str = "../../docs/testing.md";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={PAGE}");
    let page = fs::read_to_string(PAGE)?.replace("\r\n", "\n");
    let models: String = (page.split("```"))
        .filter_map(|block| block.strip_prefix("rust\n"))
        .filter(|code| code.starts_with("#[cfg(loom)]"))
        .collect();
    assert!(!models.is_empty(), "{PAGE} has no `#[cfg(loom)]` block");
    let out = env::var_os("OUT_DIR").expect("Cargo sets it");
    fs::write(Path::new(&out).join("manual.rs"), models)
}
