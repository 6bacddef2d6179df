//! What may stand between an attribute's parentheses.

use std::fmt::Display;
use std::mem;
use std::num::NonZeroU64;
use std::str::FromStr;

use proc_macro2::TokenStream;
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::{Error, LitInt, Path, Token, parse_quote};

/// Which attribute is being expanded.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Main,
    Test,
}

impl Role {
    pub(crate) fn attribute(self) -> &'static str {
        match self {
            Self::Main => "`#[microtick::main]`",
            Self::Test => "`#[microtick::test]`",
        }
    }
}

#[derive(Default)]
pub(crate) struct Options {
    pub(crate) virtual_time: bool,
    pub(crate) tokio: bool,
    explore: bool,
    pub(crate) simulate: bool,
    pub(crate) isolate: bool,
    pub(crate) runs: Option<u64>,
    pub(crate) exhaustive: Option<u32>,
    crate_path: Option<Path>,
}

impl Options {
    pub(crate) fn parse(role: Role, tokens: TokenStream) -> syn::Result<Self> {
        let mut options = Self::default();
        syn::meta::parser(|option| options.set(role, option)).parse2(tokens.clone())?;
        match options.obstacle() {
            Some(obstacle) => Err(Error::new_spanned(tokens, obstacle)),
            None => Ok(options),
        }
    }

    pub(crate) fn is_search(&self) -> bool {
        self.explore
            || self.simulate
            || self.isolate
            || self.runs.is_some()
            || self.exhaustive.is_some()
    }

    fn obstacle(&self) -> Option<&'static str> {
        Some(
            if self.tokio && self.is_search() && !self.simulate && !self.isolate {
                "`tokio` cannot be combined with a search on the real network, whose runs would not \
             repeat: add `simulate`"
            } else if self.runs.is_some() && self.exhaustive.is_some() {
                "a search is either random or `exhaustive`: leave out that, or the number of runs"
            } else if self.tokio && !cfg!(feature = "tokio") {
                "this option needs microtick's feature `tokio`"
            } else if (self.simulate || self.isolate) && !cfg!(feature = "sim") {
                "a simulation needs microtick's feature `sim`"
            } else {
                return None;
            },
        )
    }

    pub(crate) fn crate_path(&self) -> Path {
        let given = self.crate_path.clone();
        given.unwrap_or_else(|| parse_quote!(::microtick))
    }

    fn set(&mut self, role: Role, option: ParseNestedMeta<'_>) -> syn::Result<()> {
        let name = option.path.get_ident().map(ToString::to_string);
        let was_set = match (name.as_deref(), role) {
            (Some("crate"), _) => self.crate_path.replace(option.value()?.parse()?).is_some(),
            (Some("explore"), Role::Test) => {
                let has_number = option.input.peek(Token![=]);
                mem::replace(&mut self.explore, true)
                    | (has_number && self.runs.replace(runs(&option)?).is_some())
            }
            (Some("runs"), Role::Test) => self.runs.replace(runs(&option)?).is_some(),
            (Some("exhaustive"), Role::Test) => {
                self.exhaustive.replace(deviations(&option)?).is_some()
            }
            (Some(name @ "simulate"), Role::Test) => set_flag(&mut self.simulate, name, &option)?,
            (Some(name @ "isolate"), Role::Test) => set_flag(&mut self.isolate, name, &option)?,
            (Some(name @ "virtual_time"), Role::Test) => {
                set_flag(&mut self.virtual_time, name, &option)?
            }
            (Some(name @ "tokio"), _) => set_flag(&mut self.tokio, name, &option)?,
            (_, Role::Test) => {
                return Err(option.error(
                    "unknown option: use `virtual_time`, `explore`, `simulate`, `isolate`, \
                     `runs = N`, `exhaustive = N`, `tokio` or `crate = path`; for a search's other \
                     settings, use `Explorer` in a plain `#[test]`",
                ));
            }
            (_, Role::Main) => {
                return Err(option.error(
                    "unknown option: use `tokio` or `crate = path`; to configure the loop, \
                     use `EventLoop::builder()` in a plain `fn main`",
                ));
            }
        };
        if was_set {
            return Err(option.error("this option is given twice: remove one"));
        }
        Ok(())
    }
}

/// Sets `flag`, and says whether it was set already.
fn set_flag(flag: &mut bool, name: &str, option: &ParseNestedMeta<'_>) -> syn::Result<bool> {
    if option.input.peek(Token![=]) {
        return Err(option.error(format!("`{name}` takes no value: write it alone")));
    }
    Ok(mem::replace(flag, true))
}

fn runs(option: &ParseNestedMeta<'_>) -> syn::Result<u64> {
    let runs: NonZeroU64 = number(option, "a number of runs from 1 to `u64::MAX`")?;
    Ok(runs.get())
}

fn deviations(option: &ParseNestedMeta<'_>) -> syn::Result<u32> {
    number(
        option,
        "the most deviations in a run, as in `exhaustive = 2`",
    )
}

fn number<N: FromStr<Err: Display>>(option: &ParseNestedMeta<'_>, what: &str) -> syn::Result<N> {
    let message = format!("this option needs {what}");
    let literal: LitInt = option
        .value()
        .map_err(|_| option.error(&message))?
        .parse()?;
    let number = literal.base10_parse();
    number.map_err(|_| Error::new(literal.span(), message))
}
