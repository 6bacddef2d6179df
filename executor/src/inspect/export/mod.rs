//! Writing a recording to files.
