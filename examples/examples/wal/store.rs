//! A key-value store that keeps every `put` that has returned, whenever the power fails.
//!
//! Each `put` is appended to `log`. Now and then all entries are written to `snapshot`, and the log
//! is emptied. Both files are series of records: a checksum, a length, and `NUMBER KEY VALUE`.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use microtick::fs::{self, File};

/// Small, so that a short test reaches a snapshot.
const RECORDS_PER_SNAPSHOT: u32 = 2;

/// A mistake to plant.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Bug {
    /// `put` does not sync the log.
    ForgottenSync,
    /// The log is emptied while the rename of the new snapshot could still be undone.
    UnsyncedRename,
    /// Recovery takes what there is of the last record for all of it.
    TornRecord,
    /// `put` succeeds although its sync has failed.
    IgnoredError,
}

pub(crate) struct Store {
    directory: PathBuf,
    log: File,
    /// Each value, with the number of its `put`. So an old log does no harm to a newer snapshot.
    entries: BTreeMap<String, (u64, String)>,
    records_in_log: u32,
    bug: Option<Bug>,
}

impl Store {
    /// Recovers what `directory` holds.
    pub(crate) async fn open(directory: &Path, bug: Option<Bug>) -> io::Result<Self> {
        let mut options = File::options();
        let options = options.read(true).append(true).create(true);
        let mut store = Self {
            directory: directory.to_owned(),
            log: options.open(directory.join("log")).await?,
            entries: BTreeMap::new(),
            records_in_log: 0,
            bug,
        };
        // This is for the log's name, and for a snapshot that a killed process had only renamed.
        sync_directory(directory).await?;
        match fs::read(directory.join("snapshot")).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            snapshot => store.replay(&snapshot?),
        }
        let mut log = Vec::new();
        store.log.read_to_end(&mut log).await?;
        store.replay(&log);
        // The log may end in half a record, or in one whose sync failed. Nothing may follow those.
        if !log.is_empty() {
            store.take_snapshot().await?;
        }
        Ok(store)
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries.iter().map(|(key, it)| (&**key, &*it.1))
    }

    /// Sets a key, which has no space in it. An error takes the store, since nobody knows what the
    /// log then holds: open it again.
    pub(crate) async fn put(mut self, key: &str, value: &str) -> io::Result<Self> {
        if self.records_in_log == RECORDS_PER_SNAPSHOT {
            self.take_snapshot().await?;
        }
        let number = 1 + self.entries.values().map(|it| it.0).max().unwrap_or(0);
        self.log.write_all(&encode(number, key, value)).await?;
        match self.bug {
            Some(Bug::ForgottenSync) => {}
            Some(Bug::IgnoredError) => _ = self.log.sync_data().await,
            _ => self.log.sync_data().await?,
        }
        self.entries.insert(key.into(), (number, value.into()));
        self.records_in_log += 1;
        Ok(self)
    }

    /// Each step is durable before the next begins.
    async fn take_snapshot(&mut self) -> io::Result<()> {
        let records = self.entries.iter();
        let records = records.flat_map(|(key, (number, value))| encode(*number, key, value));
        let (records, snapshot) = (Vec::from_iter(records), self.directory.join("snapshot"));
        if self.bug == Some(Bug::UnsyncedRename) {
            // This is `fs::replace` without its last step, which syncs the directory.
            let draft = self.directory.join("snapshot.new");
            let mut file = File::create(&draft).await?;
            file.write_all(&records).await?;
            file.sync_all().await?;
            fs::rename(draft, snapshot).await?;
        } else {
            fs::replace(snapshot, records).await?;
        }
        // Windows lets no handle that only appends change the length.
        let emptied = File::create(self.directory.join("log")).await?;
        self.records_in_log = 0;
        emptied.sync_all().await
    }

    /// Applies records, up to the first that is not whole.
    fn replay(&mut self, mut bytes: &[u8]) {
        while let Some((sum, rest)) = bytes.split_first_chunk()
            && let Some((length, rest)) = rest.split_first_chunk()
        {
            let body;
            (body, bytes) = rest.split_at(rest.len().min(u32::from_le_bytes(*length) as usize));
            let is_whole = checksum(body) == *sum || self.bug == Some(Bug::TornRecord);
            let Some((number, key, value)) = decode(body).filter(|_| is_whole) else {
                return;
            };
            if self.entries.get(key).is_none_or(|known| known.0 < number) {
                self.entries.insert(key.into(), (number, value.into()));
            }
        }
    }
}

fn encode(number: u64, key: &str, value: &str) -> Vec<u8> {
    let body = format!("{number} {key} {value}").into_bytes();
    let length = u32::try_from(body.len()).expect("a record is under 4 GiB");
    [&checksum(&body)[..], &length.to_le_bytes(), &body].concat()
}

fn decode(body: &[u8]) -> Option<(u64, &str, &str)> {
    let (number, rest) = str::from_utf8(body).ok()?.split_once(' ')?;
    let (key, value) = rest.split_once(' ')?;
    Some((number.parse().ok()?, key, value))
}

/// FNV-1a.
fn checksum(bytes: &[u8]) -> [u8; 4] {
    let add = |sum: u32, &byte: &u8| (sum ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    bytes.iter().fold(0x811c_9dc5, add).to_le_bytes()
}

/// Makes the creations, renames and removals in a directory durable.
async fn sync_directory(path: &Path) -> io::Result<()> {
    let mut options = File::options();
    options.read(true);
    // `FILE_FLAG_BACKUP_SEMANTICS`, without which Windows opens no directory.
    #[cfg(windows)]
    options.write(true).custom_flags(0x0200_0000);
    options.open(path).await?.sync_all().await
}
