//! Building an example, to run it as a process.

use std::process::{Command, Stdio};

/// A command that runs the example `name`, built first so that it is never stale.
///
/// Tests for another target cannot build one: `MICROTICK_EXAMPLES` then names the folder of them.
pub fn example(name: &str) -> Command {
    if let Some(folder) = std::env::var_os("MICROTICK_EXAMPLES") {
        return Command::new(std::path::Path::new(&folder).join(name));
    }
    let mut cargo = Command::new(env!("CARGO"));
    // From the root, and without this package's variables, which ring's build script watches, the
    // build is the one that `cargo test` has just done.
    cargo.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    for (variable, _) in std::env::vars_os() {
        let text = variable.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&variable);
        }
    }
    cargo.args([
        "build",
        "--quiet",
        "--message-format=json",
        "--example",
        name,
    ]);
    let output = cargo.stderr(Stdio::inherit()).output().unwrap();
    let messages = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{messages}");
    let path = messages.lines().find_map(|line| {
        let message: serde_json::Value = serde_json::from_str(line).unwrap();
        message["executable"].as_str().map(str::to_owned)
    });
    Command::new(path.expect("cargo names the executable"))
}
