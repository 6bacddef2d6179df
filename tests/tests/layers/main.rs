//! The folders of `executor/src` import one way, and `Loop` is private to one of them.

mod planted;
mod rules;
mod source;

use std::fs;
use std::path::Path;

/// Adds the name and text of each Rust file under `folder`, whose own name is `prefix`.
fn read_tree(folder: &Path, prefix: &str, files: &mut Vec<(String, String)>) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, name) = (
            entry.path(),
            format!("{prefix}{}", entry.file_name().display()),
        );
        if path.is_dir() {
            read_tree(&path, &format!("{name}/"), files);
        } else if name.ends_with(".rs") {
            files.push((name, fs::read_to_string(path).unwrap()));
        }
    }
}

#[test]
fn the_executor_keeps_to_its_layers() {
    let (tests, mut files) = (Path::new(env!("CARGO_MANIFEST_DIR")), Vec::new());
    read_tree(&tests.join("../executor/src"), "", &mut files);
    let files = Vec::from_iter(files.iter().map(|(name, text)| (&**name, &**text)));
    let faults = rules::faults(&files);
    assert!(
        faults.is_empty(),
        "see the layers in docs/architecture.md:\n{}",
        faults.join("\n")
    );
}
