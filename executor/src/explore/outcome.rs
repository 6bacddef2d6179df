//! What a search ends with.

use std::error::Error;
use std::fmt;
use std::time::Duration;

#[cfg(feature = "trace")]
use {crate::inspect::Recording, std::io};

/// What a search that found nothing has covered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub(super) runs: u64,
    /// Every run with at most this many deviations was made.
    pub(super) covered: Option<u32>,
    pub(super) is_complete: bool,
    /// What `Explorer::moments` had narrowed the search to.
    pub(super) moments: Option<u32>,
    /// A time that was no fixed distance after another, and so kept the search from being complete.
    pub(super) odd_time: Option<Duration>,
}

impl Report {
    /// How many runs it made. One that was made again counts once.
    pub fn runs(&self) -> u64 {
        self.runs
    }

    /// Whether it was [exhaustive](crate::Explorer::exhaustive), was not cut short, and met no deadline
    /// that is computed from how long a delay was.
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed", counted(self.runs, "run"))?;
        if let Some(covered) = self.covered {
            let deviations = counted(covered.into(), "deviation");
            write!(f, ", including all with at most {deviations}")?;
        }
        let not = if self.is_complete { "" } else { " not" };
        write!(f, ": the search is{not} complete")?;
        if let Some(time) = self.odd_time {
            write!(
                f,
                ", because the deadline {time:?} into a run is computed from how long a delay was. \
                 So only the delays that end just after a moment were tried"
            )?;
        }
        self.moments.map_or(Ok(()), |moments| {
            write!(
                f,
                ", but `moments({moments})` skipped the delays that pass more than {moments} moments \
                 and no new kind of timer, and those that matter only through what follows them"
            )
        })
    }
}

/// A run that failed. Its `Display` is the story: the panic, each deviation, and how to replay it.
///
/// Its `Debug` is the same, so that `unwrap` and `?` in a test show the story.
#[derive(Clone)]
pub struct Failure {
    pub(super) story: String,
    pub(super) deviations: u32,
    pub(super) token: String,
    #[cfg(feature = "trace")]
    pub(super) recording: Option<std::sync::Arc<Recording>>,
    /// An isolated run's, since its recording cannot leave its process.
    #[cfg(feature = "trace")]
    pub(super) page: Option<String>,
}

impl Failure {
    pub(super) fn without_run(token: &str, story: String) -> Self {
        Self {
            story,
            deviations: 0,
            token: token.to_owned(),
            #[cfg(feature = "trace")]
            recording: None,
            #[cfg(feature = "trace")]
            page: None,
        }
    }

    /// How many deviations the run needs.
    pub fn deviations(&self) -> u32 {
        self.deviations
    }

    /// What [`Explorer::replay`](crate::Explorer::replay) and `MICROTICK_REPLAY` take. It has only
    /// letters, digits, `-` and `.`.
    pub fn token(&self) -> String {
        self.token.clone()
    }

    /// Writes the run as a page to step through, with its machines and deviations. Setting
    /// `MICROTICK_PAGE` to a path does the same.
    ///
    /// # Errors
    ///
    /// If `out` fails, or with [`NotFound`](io::ErrorKind::NotFound) if the run could not be made
    /// again to record it, or its process died.
    #[cfg(feature = "trace")]
    pub fn write_page(&self, mut out: impl io::Write) -> io::Result<()> {
        if let Some(page) = &self.page {
            return out.write_all(page.as_bytes());
        }
        let message = "there is no page, because the run was not recorded to its end";
        let missing = || io::Error::new(io::ErrorKind::NotFound, message);
        self.recording().ok_or_else(missing)?.write_page(out)
    }

    /// What ran, unless the run could not be made again to record it, or was isolated.
    #[cfg(feature = "trace")]
    pub fn recording(&self) -> Option<&Recording> {
        self.recording.as_deref()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.story)
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.story)
    }
}

impl Error for Failure {}

/// "1 run", "2 runs".
pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
