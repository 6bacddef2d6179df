//! Its tests are in `tests/`. This makes the snippets of the manual's page on tokio doctests.

#[cfg(doctest)]
#[doc = include_str!("../../../docs/tokio.md")]
mod manual {}
