//! What one file says that bears on the layers. It reads tokens rather than syntax, so that it sees
//! into macros, and a doc comment is only a string.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The names that lead from the crate's root to an item.
pub(crate) type Path = Vec<String>;

/// A path as it is written in the module `within`, with `use` trees spread out.
#[derive(Debug)]
pub(crate) struct Mention {
    pub(crate) within: Path,
    pub(crate) written: Path,
    /// The name that a `use` gives it.
    pub(crate) name: Option<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Source {
    pub(crate) mentions: Vec<Mention>,
    pub(crate) implements_loop: bool,
    /// If it defines `struct Loop`: the module to which each field with a `pub` is visible.
    pub(crate) loop_fields: Option<Vec<Path>>,
}

impl Source {
    /// `file` is relative to `src`.
    pub(crate) fn read(file: &str, text: &str) -> Self {
        let names = file.trim_end_matches(".rs").split('/');
        let names = names.filter(|&name| name != "mod" && file != "lib.rs");
        let tokens = text
            .parse()
            .unwrap_or_else(|error| panic!("{file}: {error}"));
        let mut source = Self::default();
        source.scan(tokens, &Vec::from_iter(names.map(String::from)));
        source
    }

    fn scan(&mut self, tokens: TokenStream, module: &[String]) {
        use TokenTree::{Group, Ident};
        let tokens = Vec::from_iter(tokens);
        let mut rest = &tokens[..];
        while let [token, after @ ..] = rest {
            rest = match (token, after) {
                (Ident(word), [Ident(name), Group(body), after @ ..]) if word == "mod" => {
                    self.scan(body.stream(), &[module, &[name.to_string()]].concat());
                    after
                }
                (Ident(word), [scope, after @ ..])
                    if word == "pub" && restriction(scope).is_some() =>
                {
                    after
                }
                (Ident(word), [Ident(next), after @ ..]) if word == "extern" && next == "crate" => {
                    after
                }
                (Ident(word), [Ident(name), ..]) if word == "struct" && name == "Loop" => {
                    self.loop_fields = Some(visibilities(after, module));
                    after
                }
                (Ident(word), _) if word == "impl" => {
                    let header = after.iter().take_while(|token| !ends_header(token));
                    self.implements_loop |= header.last().is_some_and(|last| is(last, "Loop"));
                    after
                }
                (Ident(word), _) if word == "use" => self.tree(after, module, Path::new(), true),
                (Ident(_), _) => self.tree(rest, module, Path::new(), false),
                (Group(group), _) => {
                    self.scan(group.stream(), module);
                    after
                }
                _ => after,
            };
        }
    }

    /// Reads the path or `use` tree that continues `written`, and returns the tokens after it.
    fn tree<'a>(
        &mut self,
        tokens: &'a [TokenTree],
        module: &[String],
        mut written: Path,
        is_use: bool,
    ) -> &'a [TokenTree] {
        let rest = match tokens {
            [TokenTree::Group(branches), rest @ ..] if is_use => {
                let branches = Vec::from_iter(branches.stream());
                for branch in branches
                    .split(|token| is(token, ","))
                    .filter(|branch| !branch.is_empty())
                {
                    self.tree(branch, module, written.clone(), true);
                }
                return rest;
            }
            [TokenTree::Ident(name), rest @ ..] => {
                if name != "self" || written.is_empty() {
                    written.push(name.to_string());
                }
                match rest {
                    [a, b, rest @ ..] if is(a, ":") && is(b, ":") => {
                        return self.tree(rest, module, written, is_use);
                    }
                    _ => rest,
                }
            }
            // A glob, or generic arguments.
            _ => tokens,
        };
        let name = match rest {
            [word, name, ..] if is(word, "as") => Some(name.to_string()),
            [star, ..] if is(star, "*") => None,
            _ => written.last().cloned(),
        };
        if is_use || written.len() > 1 {
            let (within, name) = (module.to_vec(), name.filter(|_| is_use));
            self.mentions.push(Mention {
                within,
                written,
                name,
            });
        }
        rest
    }
}

/// Where `written` leads from the module `within`, if it starts with `crate`, `super` or `self`.
pub(crate) fn absolute(within: &[String], written: &[String]) -> Option<Path> {
    let mut path = match written.first()?.as_str() {
        "crate" | "super" | "self" => within.to_vec(),
        _ => return None,
    };
    for name in written {
        match name.as_str() {
            "crate" => path.clear(),
            "super" => drop(path.pop()),
            "self" => {}
            _ => path.push(name.clone()),
        }
    }
    Some(path)
}

fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

fn ends_header(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(body) if body.delimiter() == Delimiter::Brace)
        || is(token, "where")
        || is(token, ";")
}

/// The path in the brackets of `pub(…)`. Those of a tuple's type give `None`.
fn restriction(token: &TokenTree) -> Option<Path> {
    let TokenTree::Group(scope) = token else {
        return None;
    };
    let words = scope.stream().into_iter().filter(|token| !is(token, ":"));
    match &Vec::from_iter(words.map(|word| word.to_string()))[..] {
        [word, path @ ..] if word == "in" => Some(path.to_vec()),
        [word] if ["crate", "super", "self"].contains(&word.as_str()) => Some(vec![word.clone()]),
        _ => None,
    }
}

/// For the struct that `tokens` start with. A plain `pub` counts as the crate's root.
fn visibilities(tokens: &[TokenTree], module: &[String]) -> Vec<Path> {
    let fields = tokens.iter().find_map(|token| match token {
        TokenTree::Group(fields) => Some(Vec::from_iter(fields.stream())),
        _ => None,
    });
    let fields = fields.unwrap_or_default();
    let public = fields.windows(2).filter(|pair| is(&pair[0], "pub"));
    let scopes = public.map(|pair| absolute(module, &restriction(&pair[1])?));
    scopes.map(Option::unwrap_or_default).collect()
}
