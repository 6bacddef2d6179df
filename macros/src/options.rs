//! What may stand between an attribute's parentheses.

use proc_macro2::TokenStream;
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::{Error, LitInt, Path, Token, parse_quote};

/// How often a bare `explore` runs its test.
const DEFAULT_RUNS: u64 = 100;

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
    pub(crate) explore_runs: Option<u64>,
    crate_path: Option<Path>,
}

impl Options {
    pub(crate) fn parse(role: Role, tokens: TokenStream) -> syn::Result<Self> {
        let mut options = Self::default();
        syn::meta::parser(|option| options.set(role, option)).parse2(tokens.clone())?;
        match options.obstacle_to_tokio().filter(|_| options.tokio) {
            Some(obstacle) => Err(Error::new_spanned(tokens, obstacle)),
            None => Ok(options),
        }
    }

    fn obstacle_to_tokio(&self) -> Option<&'static str> {
        if self.explore_runs.is_some() {
            return Some(
                "`tokio` cannot be combined with a search, whose runs must repeat: tokio's order \
                 and randomness are its own. Use `virtual_time`, or leave out `tokio`",
            );
        }
        (!cfg!(feature = "tokio")).then_some("this option needs microtick's feature `tokio`")
    }

    pub(crate) fn crate_path(&self) -> Path {
        (self.crate_path.clone()).unwrap_or_else(|| parse_quote!(::microtick))
    }

    fn set(&mut self, role: Role, option: ParseNestedMeta<'_>) -> syn::Result<()> {
        let name = option.path.get_ident().map(ToString::to_string);
        let was_set = match (name.as_deref(), role) {
            (Some("crate"), _) => self.crate_path.replace(option.value()?.parse()?).is_some(),
            (Some("explore"), Role::Test) => self.explore_runs.replace(runs(&option)?).is_some(),
            (Some("virtual_time"), Role::Test) if option.input.peek(Token![=]) => {
                return Err(option.error("`virtual_time` takes no value: write it alone"));
            }
            (Some("virtual_time"), Role::Test) => std::mem::replace(&mut self.virtual_time, true),
            (Some("tokio"), _) if option.input.peek(Token![=]) => {
                return Err(option.error("`tokio` takes no value: write it alone"));
            }
            (Some("tokio"), _) => std::mem::replace(&mut self.tokio, true),
            (_, Role::Test) => {
                return Err(option.error(
                    "unknown option: use `virtual_time`, `explore`, `tokio` or `crate = path`",
                ));
            }
            (_, Role::Main) => {
                return Err(option.error(
                    "unknown option: use `tokio` or `crate = path`; to configure the loop, \
                     use `EventLoop::builder()` in a plain `fn main`",
                ));
            }
        };
        match was_set {
            true => Err(option.error("this option is given twice: remove one")),
            false => Ok(()),
        }
    }
}

fn runs(option: &ParseNestedMeta<'_>) -> syn::Result<u64> {
    if !option.input.peek(Token![=]) {
        return Ok(DEFAULT_RUNS);
    }
    let literal: LitInt = option.value()?.parse()?;
    match literal.base10_parse() {
        Ok(runs @ 1..) => Ok(runs),
        _ => Err(Error::new(
            literal.span(),
            "`explore` needs a number of runs from 1 to `u64::MAX`",
        )),
    }
}
