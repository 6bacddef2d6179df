//! Seeded random programs: a search must reach exactly the disks that a model allows.
//!
//! The simulator undoes changes to real files. The model keeps every change in memory, strikes out
//! those that a power cut takes, and makes the rest again from an empty disk.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use fastrand::Rng;
use futures::AsyncSeekExt;
use microtick::fs::{self, File};
use microtick::sim;

use crate::support::{outcomes, simulator};

const SECTOR: usize = 512;
const FILES: [&str; 7] = ["a", "b", "c", "d/a", "d/b", "e/a", "d/e/a"];
const DIRECTORIES: [&str; 4] = ["d", "e", "d/e", "e/d"];

type Name = &'static str;

/// A program has two handles, 0 and 1. `SetLen` and `Sync` name theirs first.
#[derive(Clone, Copy, Debug)]
enum Step {
    Open {
        handle: usize,
        path: Name,
        truncate: bool,
        append: bool,
    },
    Write {
        handle: usize,
        offset: usize,
        length: usize,
        byte: u8,
    },
    SetLen(usize, usize),
    Sync(usize),
    SyncDirectory(Name),
    Replace {
        path: Name,
        length: usize,
        byte: u8,
    },
    Copy(Name, Name),
    Link(Name, Name),
    Rename(Name, Name),
    Remove(Name),
    CreateDirAll(Name),
    RemoveDirAll(Name),
    PowerCut,
}

fn random_step(rng: &mut Rng) -> Step {
    let [path, other] = [(); 2].map(|()| FILES[rng.usize(..FILES.len())]);
    let [directory, second] = [(); 2].map(|()| DIRECTORIES[rng.usize(..DIRECTORIES.len())]);
    let [offset, length] = [(); 2].map(|()| [0, 3, 500, 512, 700, 1100][rng.usize(..6)]);
    let (handle, byte, truncate, append) = (rng.usize(..2), rng.u8(1..), rng.bool(), rng.bool());
    match rng.u8(..40) {
        0..3 => Step::Open {
            handle,
            path,
            truncate,
            append: append && !truncate,
        },
        3..9 => Step::Write {
            handle,
            offset,
            length,
            byte,
        },
        9..11 => Step::SetLen(handle, length),
        11..13 => Step::Sync(handle),
        13 => Step::SyncDirectory(""),
        14..17 => Step::SyncDirectory(directory),
        17..19 => Step::Replace { path, length, byte },
        19..21 => Step::Copy(path, other),
        21..25 => Step::Link(path, other),
        25..30 => Step::Rename(path, other),
        30..34 => Step::Rename(directory, second),
        34..37 => Step::Remove(path),
        37..39 => Step::CreateDirAll(directory),
        _ => Step::RemoveDirAll(directory),
    }
}

/// Most of its steps succeed in the plain run. Half of all programs go on after a power cut.
fn random_program(seed: u64, length: usize) -> Vec<Step> {
    let (mut rng, mut model, mut program) = (Rng::with_seed(seed), Model::new(), Vec::new());
    let first_cut = rng.usize(length / 2..length * 3 / 2);
    while program.len() < length {
        let (step, mut next) = (random_step(&mut rng), model.clone());
        if program.len() == first_cut {
            program.push(Step::PowerCut);
            model = model.power_cuts(0).remove(0).0;
        } else if next.take(step).is_some() || rng.u8(..20) == 0 {
            program.push(step);
            model = next;
        }
    }
    program.push(Step::PowerCut);
    program
}

/// Whether each step succeeded, and each path with, if it is a file's, its first name and its bytes.
type Outcome = (Vec<bool>, BTreeMap<String, Option<(String, Runs)>>);
/// Each byte, and how often it comes in a row.
type Runs = Vec<(u8, usize)>;

/// `listing` has each path with, if it is a file's, a number for that file and its bytes.
fn outcome(results: Vec<bool>, listing: BTreeMap<String, Option<(u64, Vec<u8>)>>) -> Outcome {
    let mut first_names = BTreeMap::new();
    let listing = listing.into_iter().map(|(path, file)| {
        let file = file.map(|(number, bytes)| {
            let runs = bytes.chunk_by(|a, b| a == b).map(|it| (it[0], it.len()));
            let first_name = first_names.entry(number).or_insert(path.clone());
            (first_name.clone(), runs.collect())
        });
        (path, file)
    });
    (results, listing.collect())
}

async fn take(step: Step, disk: &Path, handles: &mut [Option<File>; 2]) -> io::Result<()> {
    let (at, closed) = (|path| disk.join(path), io::ErrorKind::NotFound);
    match step {
        Step::Open {
            handle,
            path,
            truncate,
            append,
        } => {
            let mut options = File::options();
            options
                .write(true)
                .create(true)
                .truncate(truncate)
                .append(append);
            handles[handle] = Some(options.open(at(path)).await?);
            Ok(())
        }
        Step::Write {
            handle,
            offset,
            length,
            byte,
        } => {
            let file = handles[handle].as_mut().ok_or(closed)?;
            file.seek(SeekFrom::Start(offset as u64)).await?;
            file.write_all(&vec![byte; length]).await
        }
        Step::SetLen(handle, length) => {
            handles[handle]
                .as_ref()
                .ok_or(closed)?
                .set_len(length as u64)
                .await
        }
        Step::Sync(handle) => handles[handle].as_ref().ok_or(closed)?.sync_data().await,
        Step::SyncDirectory(path) => File::open(at(path)).await?.sync_all().await,
        Step::Replace { path, length, byte } => fs::write(at(path), vec![byte; length]).await,
        // Systems differ on a copy of a file to itself.
        Step::Copy(from, to) if inode(&at(from)) == inode(&at(to)) => Err(closed.into()),
        Step::Copy(from, to) => fs::copy(at(from), at(to)).await.map(drop),
        Step::Link(from, to) => fs::hard_link(at(from), at(to)).await,
        Step::Rename(from, to) => fs::rename(at(from), at(to)).await,
        Step::Remove(path) => fs::remove_file(at(path)).await,
        Step::CreateDirAll(path) => fs::create_dir_all(at(path)).await,
        Step::RemoveDirAll(path) => fs::remove_dir_all(at(path)).await,
        Step::PowerCut => unreachable!("it is not a call"),
    }
}

fn inode(path: &Path) -> Option<u64> {
    Some(path.metadata().ok()?.ino())
}

async fn simulate(program: &[Step]) -> Outcome {
    let machine = sim::machine("store", || async {});
    let disk = machine.spawn(async { sim::disk() }).await.unwrap();
    let (mut handles, mut results) = ([None, None], Vec::new());
    for &step in program {
        if let Step::PowerCut = step {
            handles = [None, None];
            machine.power_cut();
        } else {
            results.push(take(step, &disk, &mut handles).await.is_ok());
        }
    }
    let (mut listing, mut unread) = (BTreeMap::new(), vec![disk.clone()]);
    while let Some(directory) = unread.pop() {
        for path in directory.read_dir().unwrap().map(|it| it.unwrap().path()) {
            let file = path
                .is_file()
                .then(|| (inode(&path).unwrap(), std::fs::read(&path).unwrap()));
            let name = path.strip_prefix(&disk).unwrap().to_str().unwrap();
            listing.insert(name.to_owned(), file);
            unread.extend(path.is_dir().then_some(path));
        }
    }
    outcome(results, listing)
}

/// A directory's number, and a name in it.
type Entry = (usize, Name);

#[derive(Clone)]
enum Edit {
    /// At an offset.
    Write(usize, Vec<u8>),
    SetLen(usize),
}

#[derive(Clone, Default)]
struct Node {
    is_directory: bool,
    edits: Vec<Edit>,
    /// How many of the edits are durable.
    synced: usize,
}

impl Node {
    fn bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for edit in &self.edits {
            match *edit {
                Edit::SetLen(length) => bytes.resize(length, 0),
                Edit::Write(offset, ref new) => {
                    bytes.resize(bytes.len().max(offset + new.len()), 0);
                    bytes[offset..][..new.len()].copy_from_slice(new);
                }
            }
        }
        bytes
    }

    /// The edits that one deviation may leave.
    fn remains(&self) -> Vec<Vec<Edit>> {
        let mut all = Vec::new();
        for place in self.synced..self.edits.len() {
            let before = &self.edits[..place];
            all.push(before.to_vec());
            if let Edit::Write(offset, bytes) = &self.edits[place] {
                for kept in (1..bytes.len()).filter(|kept| (offset + kept) % SECTOR == 0) {
                    all.push([before, &[Edit::Write(*offset, bytes[..kept].to_vec())]].concat());
                }
            }
        }
        all
    }
}

#[derive(Clone)]
struct Naming {
    node: usize,
    from: Option<Entry>,
    to: Option<Entry>,
    /// The places of the earlier ones that are durable if this is, and take it with them if undone.
    needs: Vec<usize>,
    /// The directories on the way to `to`.
    inside: Vec<usize>,
    is_synced: bool,
}

#[derive(Clone)]
struct Model {
    nodes: Vec<Node>,
    namings: Vec<Naming>,
    /// The file of each, and whether it appends.
    handles: [Option<(usize, bool)>; 2],
    results: Vec<bool>,
}

impl Model {
    fn new() -> Self {
        let mut model = Self {
            nodes: Vec::new(),
            namings: Vec::new(),
            handles: [None; 2],
            results: Vec::new(),
        };
        model.add_node(true);
        model
    }

    fn add_node(&mut self, is_directory: bool) -> usize {
        self.nodes.push(Node {
            is_directory,
            ..Node::default()
        });
        self.nodes.len() - 1
    }

    fn entries(&self) -> BTreeMap<Entry, usize> {
        let mut entries = BTreeMap::new();
        for naming in &self.namings {
            naming.from.map(|from| entries.remove(&from));
            naming.to.map(|to| entries.insert(to, naming.node));
        }
        entries
    }

    fn children(&self, directory: usize) -> Vec<(Name, usize)> {
        let inside = self.entries().into_iter().filter(|it| it.0.0 == directory);
        inside.map(|((_, name), node)| (name, node)).collect()
    }

    fn node(&self, path: Name) -> Option<usize> {
        let (entries, mut names) = (self.entries(), path.split_terminator('/'));
        names.try_fold(0, |node, name| entries.get(&(node, name)).copied())
    }

    fn entry(&self, path: Name) -> Option<Entry> {
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
        Some((self.node(parent)?, name))
    }

    fn name(&mut self, node: usize, from: Option<Entry>, path: Option<Name>) -> Option<()> {
        let to = path
            .map(|path| self.entry(path).ok_or(()))
            .transpose()
            .ok()?;
        let gone = path.map_or(Some(node), |path| self.node(path));
        let moves_directory = |node: usize, from: Option<Entry>, to: Option<Entry>| {
            self.nodes[node].is_directory && from.zip(to).is_some_and(|(a, b)| a.0 != b.0)
        };
        let is_needed = |it: &Naming| {
            let mut theirs = [it.from, it.to].into_iter().flatten();
            theirs.any(|entry| [from, to].contains(&Some(entry)) || Some(entry.0) == gone)
                || moves_directory(node, from, to) && moves_directory(it.node, it.from, it.to)
        };
        let needs = (0..self.namings.len())
            .filter(|&place| is_needed(&self.namings[place]))
            .collect();
        let path = path.unwrap_or_default();
        let inside = path
            .match_indices('/')
            .filter_map(|(end, _)| self.node(&path[..end]))
            .collect();
        self.namings.push(Naming {
            node,
            from,
            to,
            needs,
            inside,
            is_synced: false,
        });
        Some(())
    }

    fn edit(&mut self, node: usize, edit: Edit) {
        match edit {
            Edit::Write(_, bytes) if bytes.is_empty() => {}
            Edit::SetLen(length) if length == self.nodes[node].bytes().len() => {}
            _ => self.nodes[node].edits.push(edit),
        }
    }

    fn create(&mut self, path: Name, truncate: bool) -> Option<usize> {
        if self.node(path).is_none() {
            let node = self.add_node(false);
            self.name(node, None, Some(path))?;
        }
        let node = self.node(path)?;
        if truncate {
            self.edit(node, Edit::SetLen(0));
        }
        Some(node)
    }

    fn remove_all(&mut self, entry: Entry, node: usize) {
        for (name, child) in self.children(node).into_iter().rev() {
            self.remove_all((node, name), child);
        }
        self.name(node, Some(entry), None);
    }

    fn make_durable(&mut self, place: usize) {
        if !std::mem::replace(&mut self.namings[place].is_synced, true) {
            for needed in self.namings[place].needs.clone() {
                self.make_durable(needed);
            }
        }
    }

    /// `None` is an error.
    fn take(&mut self, step: Step) -> Option<()> {
        match step {
            Step::Open {
                handle,
                path,
                truncate,
                append,
            } => {
                self.handles[handle] = Some((self.create(path, truncate)?, append));
            }
            Step::Write {
                handle,
                offset,
                length,
                byte,
            } => {
                let (node, append) = self.handles[handle]?;
                let offset = if append {
                    self.nodes[node].bytes().len()
                } else {
                    offset
                };
                self.edit(node, Edit::Write(offset, vec![byte; length]));
            }
            Step::SetLen(handle, length) => {
                self.edit(self.handles[handle]?.0, Edit::SetLen(length))
            }
            Step::Sync(handle) => {
                let node = &mut self.nodes[self.handles[handle]?.0];
                node.synced = node.edits.len();
            }
            Step::SyncDirectory(path) => {
                let directory = self.node(path)?;
                for place in 0..self.namings.len() {
                    if self.namings[place].to.or(self.namings[place].from)?.0 == directory {
                        self.make_durable(place);
                    }
                }
            }
            Step::Replace { path, length, byte } => {
                let node = self.create(path, true)?;
                self.edit(node, Edit::Write(0, vec![byte; length]));
            }
            Step::Copy(from, to) => {
                let from = self.node(from).filter(|&it| Some(it) != self.node(to))?;
                let (bytes, node) = (self.nodes[from].bytes(), self.create(to, true)?);
                self.edit(node, Edit::Write(0, bytes));
            }
            Step::Link(_, to) if self.node(to).is_some() => return None,
            Step::Link(from, to) => self.name(self.node(from)?, None, Some(to))?,
            Step::Rename(from, to) if self.node(from)? == self.node(to).unwrap_or(0) => {}
            Step::Rename(from, to) => {
                let is_in_the_way = self
                    .node(to)
                    .is_some_and(|it| !self.children(it).is_empty());
                if is_in_the_way || Path::new(to).starts_with(from) {
                    return None;
                }
                self.name(self.node(from)?, self.entry(from), Some(to))?;
            }
            Step::Remove(path) | Step::RemoveDirAll(path) => {
                self.remove_all(self.entry(path)?, self.node(path)?)
            }
            Step::CreateDirAll(path) => {
                for path in [&path[..1], path] {
                    if self.node(path).is_none() {
                        let node = self.add_node(true);
                        self.name(node, None, Some(path))?;
                    }
                }
            }
            Step::PowerCut => unreachable!("it has many outcomes"),
        }
        Some(())
    }

    /// What a power cut with up to `most` deviations may leave, and how many of those are left.
    fn power_cuts(&self, most: u32) -> Vec<(Self, u32)> {
        let mut undone_sets = vec![(BTreeSet::<usize>::new(), most)];
        for (place, naming) in self.namings.iter().enumerate().filter(|it| !it.1.is_synced) {
            let follows = |&earlier: &usize| {
                let Naming { from, node, .. } = &self.namings[earlier];
                naming.needs.contains(&earlier) || from.is_none() && naming.inside.contains(node)
            };
            for (mut undone, left) in std::mem::take(&mut undone_sets) {
                let is_forced = undone.iter().any(follows);
                if !is_forced {
                    undone_sets.push((undone.clone(), left));
                }
                undone.insert(place);
                undone_sets.extend(
                    left.checked_sub(u32::from(!is_forced))
                        .map(|left| (undone, left)),
                );
            }
        }
        let mut all = Vec::from_iter(undone_sets.into_iter().map(|(undone, left)| {
            let kept = self
                .namings
                .iter()
                .enumerate()
                .filter(|it| !undone.contains(&it.0));
            let namings = kept
                .map(|it| Naming {
                    is_synced: true,
                    ..it.1.clone()
                })
                .collect();
            (
                Self {
                    namings,
                    handles: [None; 2],
                    ..self.clone()
                },
                left,
            )
        }));
        for (number, node) in self.nodes.iter().enumerate() {
            for (model, left) in all.clone().into_iter().filter(|it| it.1 > 0) {
                for edits in node.remains() {
                    let mut model = model.clone();
                    model.nodes[number].edits = edits;
                    all.push((model, left - 1));
                }
            }
        }
        for node in all.iter_mut().flat_map(|it| &mut it.0.nodes) {
            node.synced = node.edits.len();
        }
        all
    }

    fn outcome(self) -> Outcome {
        let (mut listing, mut unread) = (BTreeMap::new(), vec![(String::new(), 0)]);
        while let Some((prefix, directory)) = unread.pop() {
            for (name, number) in self.children(directory) {
                let (path, node) = (format!("{prefix}{name}"), &self.nodes[number]);
                unread.push((format!("{path}/"), number));
                listing.insert(
                    path,
                    (!node.is_directory).then(|| (number as u64, node.bytes())),
                );
            }
        }
        outcome(self.results, listing)
    }
}

fn allowed(program: &[Step], deviations: u32) -> BTreeSet<Outcome> {
    let mut models = vec![(Model::new(), deviations)];
    for &step in program {
        if let Step::PowerCut = step {
            models = models
                .iter()
                .flat_map(|(model, left)| model.power_cuts(*left))
                .collect();
            continue;
        }
        for (model, _) in &mut models {
            let result = model.take(step);
            model.results.push(result.is_some());
        }
    }
    models.into_iter().map(|it| it.0.outcome()).collect()
}

fn compare(seeds: Range<u64>, length: usize, deviations: u32) {
    let search = simulator().max_delay(Duration::ZERO).exhaustive(deviations);
    for seed in seeds {
        let program = random_program(seed, length);
        let found =
            BTreeSet::from_iter(outcomes(search.clone(), async || simulate(&program).await));
        let allowed = allowed(&program, deviations);
        let (extra, missed) = (
            found.difference(&allowed).next(),
            allowed.difference(&found).next(),
        );
        assert!(
            found == allowed,
            "seed {seed}: {program:?}\nnot allowed: {extra:?}\nnot found: {missed:?}"
        );
    }
}

#[test]
fn one_deviation_leaves_exactly_the_disks_that_the_model_allows() {
    compare(0..12, 20, 1);
}

#[test]
fn two_deviations_leave_exactly_the_disks_that_the_model_allows() {
    compare(100..104, 10, 2);
}

#[test]
#[ignore = "it takes minutes"]
fn many_more_programs_leave_exactly_the_disks_that_the_model_allows() {
    compare(1000..1300, 30, 1);
    compare(2000..2100, 16, 2);
    compare(3000..3030, 10, 4);
}
