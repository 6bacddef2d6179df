//! Wrapping an `async fn` in a plain one that runs it.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{AttrStyle, Error, ItemFn};

use crate::options::{Options, Role};

pub(crate) fn expand(role: Role, options: TokenStream, function: TokenStream) -> TokenStream {
    try_expand(role, options, function.clone()).unwrap_or_else(|error| {
        // The function stays, so that an editor can still work inside it.
        let error = error.into_compile_error();
        match role {
            Role::Main => quote!(#error #function),
            // Other builds leave a test out, and may rightly lack a feature that it needs.
            Role::Test => quote!(#[cfg(test)] #error #[cfg(test)] #function),
        }
    })
}

fn try_expand(role: Role, options: TokenStream, function: TokenStream) -> syn::Result<TokenStream> {
    let options = Options::parse(role, options)?;
    let mut function: ItemFn = syn::parse2(function)?;
    check(role, &function)?;
    // Those inside the body, such as `#![allow(..)]`, go before the wrapper with the rest.
    for attribute in &mut function.attrs {
        attribute.style = AttrStyle::Outer;
    }

    let ItemFn {
        attrs,
        vis,
        sig,
        block,
        ..
    } = &function;
    let (name, microtick) = (&sig.ident, options.crate_path());
    let mut output = sig.output.to_token_stream();
    let clock = options.virtual_time.then(|| quote!(.virtual_time()));
    let guest = options.tokio.then(|| quote!(.tokio()));
    // An inner function cannot use the outer one's `self` or generics.
    let has_parameters = !sig.inputs.is_empty() || !sig.generics.params.is_empty();
    let future = if has_parameters {
        quote!(async move #block)
    } else {
        quote_spanned!(name.span()=> #name())
    };
    // Spanned, so that a panic or a diagnostic points at the user's function.
    let run = match (role, options.is_search()) {
        (Role::Main, _) if options.tokio => quote_spanned! {name.span()=>
            #microtick::__private::run_main(#microtick::EventLoop::builder() #guest, #future)
        },
        (Role::Main, _) => quote_spanned!(name.span()=> #microtick::block_on(#future)),
        (Role::Test, false) => quote_spanned! {name.span()=>
            #microtick::__private::run_test(#microtick::EventLoop::builder() #clock #guest, #name)
        },
        (Role::Test, true) => {
            let simulate = options.simulate.then(|| quote!(.simulate()));
            let isolate = options.isolate.then(|| quote!(.isolate()));
            let runs = options.runs.map(|runs| quote!(.runs(#runs)));
            let exhaustive = options.exhaustive.map(|most| quote!(.exhaustive(#most)));
            // An error must fail inside its run, to be reported with that run's seed.
            output = TokenStream::new();
            quote_spanned! {name.span()=>
                #microtick::Explorer::new() #simulate #isolate #guest #runs #exhaustive .run(|| async {
                    let code = ::std::process::Termination::report(#name().await);
                    ::std::assert!(
                        code == ::std::process::ExitCode::SUCCESS,
                        "the test returned an error",
                    );
                });
            }
        }
    };
    if has_parameters {
        let mut sig = sig.clone();
        sig.asyncness = None;
        return Ok(quote!(#(#attrs)* #vis #sig { #run }));
    }
    let test = (role == Role::Test).then(|| quote!(#[::core::prelude::v1::test]));
    let ignore = (options.isolate || options.tokio && options.is_search()).then(|| {
        quote! {
            #[cfg_attr(
                not(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64")),
                ignore = "an isolated simulation needs 64-bit Linux with glibc",
            )]
        }
    });
    // An inner function, unlike an `async` block, gives `?` and `return` the declared type.
    Ok(quote! {
        #test
        #(#attrs)*
        #ignore
        #vis fn #name() #output {
            #sig #block
            #run
        }
    })
}

fn check(role: Role, function: &ItemFn) -> syn::Result<()> {
    let refuse = |tokens: &dyn ToTokens, reason: &str| {
        let message = format!("{} {reason}", role.attribute());
        Err(Error::new_spanned(tokens, message))
    };
    let sig = &function.sig;
    if sig.asyncness.is_none() {
        return refuse(&sig.fn_token, "needs an `async fn`: add `async`");
    }
    let is_entry_point = role == Role::Test || sig.ident == "main";
    if is_entry_point && !sig.inputs.is_empty() {
        return refuse(&sig.inputs, "passes no arguments: remove them");
    }
    if is_entry_point && !sig.generics.params.is_empty() {
        return refuse(&sig.generics, "passes no generic arguments: remove them");
    }
    match function.attrs.iter().find(|a| a.path().is_ident("test")) {
        Some(test) if role == Role::Test => refuse(test, "adds `#[test]` itself: remove this one"),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_refused(role: Role, options: &str, function: &str, reason: &str) {
        let result = try_expand(role, options.parse().unwrap(), function.parse().unwrap());
        let message = result.expect_err("it is refused").to_string();
        assert!(message.contains(reason), "{message}");
    }

    #[test]
    fn an_unsuitable_function_is_refused() {
        for role in [Role::Main, Role::Test] {
            assert_refused(role, "", "fn f() {}", "add `async`");
            assert_refused(role, "", "async fn main(x: u8) {}", "no arguments");
            assert_refused(role, "", "async fn main<T>() {}", "no generic arguments");
            assert_refused(role, "", "struct S;", "expected `fn`");
        }
        assert_refused(Role::Test, "", "#[test] async fn f() {}", "remove this one");
    }

    #[test]
    fn a_bad_option_is_refused() {
        for (role, options, reason) in [
            (Role::Test, "start_paused = true", "use `virtual_time`"),
            (Role::Test, "virtual_time = true", "write it alone"),
            (Role::Test, "explore, explore = 2", "given twice"),
            (Role::Test, "explore = 0", "from 1 to"),
            (Role::Test, "explore = 18446744073709551616", "from 1 to"),
            (Role::Test, "explore = \"many\"", "expected integer"),
            (Role::Test, "explore, tokio", "cannot be combined"),
            (Role::Test, "runs = 2, tokio", "add `simulate`"),
            (Role::Test, "isolate = true", "write it alone"),
            (Role::Test, "simulate = 3", "write it alone"),
            (Role::Test, "explore = 2, runs = 2", "given twice"),
            (Role::Test, "runs = 0", "from 1 to"),
            (Role::Test, "exhaustive", "`exhaustive = 2`"),
            (Role::Test, "runs = 2, exhaustive = 1", "either random or"),
            #[cfg(not(feature = "sim"))]
            (Role::Test, "simulate", "feature `sim`"),
            (Role::Main, "tokio = true", "write it alone"),
            (Role::Main, "tokio, tokio", "given twice"),
            #[cfg(not(feature = "tokio"))]
            (Role::Main, "tokio", "feature `tokio`"),
            (Role::Main, "virtual_time", "`EventLoop::builder()`"),
        ] {
            assert_refused(role, options, "async fn f() {}", reason);
        }
    }
}
