//! The rules of `docs/architecture.md` for the files of `executor/src`.

use std::collections::{BTreeMap, BTreeSet};

use crate::source::{Mention, Path, Source, absolute};

/// A folder uses the rows above its own, and the others of its row as long as that makes no cycle.
const LAYERS: &[&[&str]] = &[
    &["platform"],
    &["support"],
    &["report"],
    &["task"],
    &["remote"],
    &["scheduler"],
    &["observe"],
    &["work"],
    &["browser"],
    &["system"],
    &["host", "inspect", "explore", "interop"],
    // The loom models, which only tests compile.
    &["models"],
];

/// How many files may lie beside `lib.rs`.
const LOOSE_LIMIT: usize = 3;

fn row_of(folder: &str) -> Option<usize> {
    LAYERS.iter().position(|row| row.contains(&folder))
}

/// What is wrong with `files`, which are names under `src` and their text.
pub(crate) fn faults(files: &[(&str, &str)]) -> Vec<String> {
    let sources = Vec::from_iter(
        files
            .iter()
            .map(|&(file, text)| (file, Source::read(file, text))),
    );
    let loose = Vec::from_iter(sources.iter().filter(|(file, _)| !file.contains('/')));
    let reexports = Reexports::of(&loose);
    let (mut faults, mut imports) = (BTreeSet::new(), Imports::new());

    if loose.len() > LOOSE_LIMIT + 1 {
        faults.insert(format!("over {LOOSE_LIMIT} files lie beside lib.rs"));
    }
    if sources
        .iter()
        .all(|(_, source)| source.loop_fields.is_none())
    {
        faults.insert("there is no `struct Loop`".to_owned());
    }
    for (file, source) in &sources {
        let mut fault = |text: &str| _ = faults.insert(format!("{file} {text}"));
        let folder = file.split_once('/').map(|(folder, _)| folder);
        if folder != Some("scheduler") && (source.implements_loop || source.loop_fields.is_some()) {
            fault("has a part of `Loop`, outside scheduler/");
        }
        if source.loop_fields.iter().flatten().any(Vec::is_empty) {
            fault("shows a field of `Loop` to the whole crate");
        }
        let Some(folder) = folder else { continue };
        let Some(row) = row_of(folder) else {
            fault("is in a folder that is no layer");
            continue;
        };
        for Mention {
            within, written, ..
        } in &source.mentions
        {
            let Some(path) = absolute(within, written) else {
                continue;
            };
            // Rust puts an exported macro at the root, though only `explore/` has or uses this one.
            if folder == "explore" && path == ["__intercept_libc"] {
                continue;
            }
            if folder == "inspect" && reaches_the_loop(&path) {
                fault(&format!(
                    "could change the loop, by `{}`",
                    written.join("::")
                ));
            }
            let Some(used) = reexports.folders_behind(&path) else {
                fault(&format!(
                    "uses `{}`, which is in no layer",
                    written.join("::")
                ));
                continue;
            };
            for other in used.into_iter().filter(|other| other != folder) {
                if row_of(&other) > Some(row) {
                    fault(&format!("uses {other}/, by `{}`", written.join("::")));
                } else {
                    imports.entry(folder.to_owned()).or_default().insert(other);
                }
            }
        }
    }
    let in_cycles = imports
        .keys()
        .filter(|folder| is_in_a_cycle(&imports, folder));
    faults.extend(in_cycles.map(|folder| format!("{folder}/ is in a cycle")));
    Vec::from_iter(faults)
}

/// Whether `path` gives more of the scheduler than the words for its events.
fn reaches_the_loop(path: &[String]) -> bool {
    const WORDS: [&str; 5] = ["Event", "Macrotask", "Microtask", "Priority", "is_virtual"];
    path.first().is_some_and(|it| it == "scheduler")
        && !path.get(1).is_some_and(|name| WORDS.contains(&&**name))
}

/// The folders that each folder uses.
type Imports = BTreeMap<String, BTreeSet<String>>;

fn is_in_a_cycle(imports: &Imports, start: &str) -> bool {
    let (mut reached, mut next) = (BTreeSet::new(), vec![start]);
    while let Some(folder) = next.pop() {
        let used = imports.get(folder).into_iter().flatten();
        next.extend(
            used.map(String::as_str)
                .filter(|&used| reached.insert(used)),
        );
    }
    reached.contains(start)
}

/// The paths that the loose files make with `use`, and what each stands for. That is `None` for an
/// item of another crate.
struct Reexports(Vec<(Path, Option<Path>)>);

impl Reexports {
    fn of(loose: &[&(&str, Source)]) -> Self {
        let mentions = loose.iter().flat_map(|(_, source)| &source.mentions);
        let reexports = mentions.filter_map(
            |Mention {
                 within,
                 written,
                 name,
             }| {
                let path = [&within[..], &[name.clone()?]].concat();
                let is_ours = |first: &String| {
                    row_of(first).is_some()
                        || loose.iter().any(|(file, _)| *file == format!("{first}.rs"))
                };
                let from_root = (within.is_empty() && written.first().is_some_and(is_ours))
                    .then(|| written.clone());
                Some((path, absolute(within, written).or(from_root)))
            },
        );
        Self(reexports.collect())
    }

    /// The folders that `path` gives access to, or `None` if it is the root or a loose file's own.
    fn folders_behind(&self, path: &[String]) -> Option<Vec<String>> {
        if row_of(path.first()?).is_some() {
            return Some(path[..1].to_vec());
        }
        let overlapping =
            (self.0.iter()).filter(|(made, _)| made.starts_with(path) || path.starts_with(made));
        let mut targets = overlapping.map(|(_, target)| target).peekable();
        targets.peek()?;
        let folders = targets.flatten().map(|target| self.folders_behind(target));
        Some(folders.collect::<Option<Vec<_>>>()?.concat())
    }
}
