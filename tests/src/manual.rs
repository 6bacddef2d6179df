//! Makes the Rust snippets of the README and the manual doctests.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {
        $(
            #[cfg(doctest)]
            #[doc = include_str!(concat!("../../", $path))]
            mod $name {}
        )*

        #[cfg(test)]
        const PAGES: &[&str] = &[$($path),*];
    };
}

pages! {
    readme: "README.md",
    architecture: "docs/architecture.md",
    benches: "benches/README.md",
    browser: "docs/browser.md",
    channels: "docs/channels.md",
    ecosystem: "docs/ecosystem.md",
    files: "docs/files.md",
    inspecting: "docs/inspecting.md",
    io: "docs/io.md",
    isolation: "docs/isolation.md",
    ordering: "docs/ordering.md",
    performance: "docs/performance.md",
    simulation: "docs/simulation.md",
    start: "docs/start.md",
    tasks: "docs/tasks.md",
    testing: "docs/testing.md",
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::{Path, PathBuf};

    /// Their snippets need large crates or another target, so they are doctests of `hosts/support`,
    /// `examples`, `tests/tokio` and `tests/web`.
    const HEAVY_PAGES: &[&str] = &[
        "docs/gui.md",
        "docs/terminal.md",
        "docs/tokio.md",
        "docs/web.md",
    ];

    fn pages() -> Vec<PathBuf> {
        let pages = super::PAGES.iter().chain(HEAVY_PAGES);
        pages.map(|page| root().join(page)).collect()
    }

    fn root() -> &'static Path {
        Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
    }

    #[test]
    fn every_page_has_its_snippets_compiled() {
        for entry in fs::read_dir(root().join("docs")).unwrap() {
            let path = entry.unwrap().path();
            assert!(path.is_dir() || pages().contains(&path), "{path:?}");
        }
    }

    /// One is a program in parts, and the other's crates are too large for a doctest here.
    #[test]
    fn the_snippets_that_are_no_doctests_are_parts_of_examples() {
        let read = |path| {
            fs::read_to_string(root().join(path))
                .unwrap()
                .replace('\r', "")
        };
        for (page, example) in [
            ("docs/start.md", "examples/examples/tickets.rs"),
            ("docs/testing.md", "examples/shop/tests/manual.rs"),
        ] {
            let (page, example) = (read(page), read(example));
            let blocks = Vec::from_iter(page.split("```rust,ignore\n").skip(1));
            assert!(!blocks.is_empty());
            for block in blocks {
                let code = block.split("```").next().unwrap();
                assert!(example.contains(code), "{code}");
            }
        }
    }

    #[test]
    fn every_link_within_the_repository_leads_somewhere() {
        for page in pages() {
            let text = fs::read_to_string(&page).unwrap();
            let links = text.split("](").skip(1).filter_map(|t| t.split(')').next());
            for link in links.filter(|link| !link.contains("://")) {
                let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
                let target = match file {
                    "" => page.clone(),
                    _ => page.parent().unwrap().join(file),
                };
                let is_there =
                    target.exists() && (anchor.is_empty() || has_heading(&target, anchor));
                assert!(is_there, "{page:?} links to {link}");
            }
        }
    }

    fn has_heading(page: &Path, anchor: &str) -> bool {
        let text = fs::read_to_string(page).unwrap();
        let mut headings = text.lines().filter(|line| line.starts_with('#'));
        headings.any(|heading| {
            let words =
                heading.replace(|c: char| c.is_ascii_punctuation() && !"-_".contains(c), "");
            words.trim().to_lowercase().replace(' ', "-") == anchor
        })
    }
}
