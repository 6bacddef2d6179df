//! A shop that sells tickets, the bank that it charges, and a customer. Nothing here names microtick:
//! only `tests/simulation.rs` does.

pub mod bank;
pub mod customer;
pub mod shop;

/// A mistake to plant. Each passes a test on a fast network.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bug {
    /// The shop tries a charge again under a new key, so the bank cannot tell that it is the same.
    RepeatedCharge,
    /// The shop takes the ticket out of its stock only once the bank has answered.
    Oversold,
    /// The bank takes the first piece of a request's body for all of it.
    PartialAmount,
}
