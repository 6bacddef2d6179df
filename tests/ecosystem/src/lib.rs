//! Other people's crates, running unchanged on microtick. The tests are under `tests/`.
