//! The list of planted bugs, which `benches/simulators` reads too.

use std::pin::Pin;

use super::replica::Bug;
use super::{programs, scenarios};

pub(crate) struct Planted {
    pub(crate) name: &'static str,
    pub(crate) needs: Fault,
    /// The fewest deviations with which it fails.
    pub(crate) deviations: u32,
    /// Part of the failure's message.
    pub(crate) symptom: &'static str,
    pub(crate) test: fn(is_fixed: bool) -> Pin<Box<dyn Future<Output = ()>>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fault {
    Delay,
    Loss,
    ShortIo,
    SlowJob,
    /// A crash or a partition at the wrong moment.
    Moment,
}

pub(crate) const GALLERY: &[Planted] = &[
    Planted {
        name: "early answer",
        needs: Fault::Moment,
        deviations: 1,
        symptom: "but got \"\"",
        test: |is_fixed| {
            Box::pin(scenarios::leader_is_cut_off(
                (!is_fixed).then_some(Bug::EarlyAnswer),
            ))
        },
    },
    Planted {
        name: "stale read",
        needs: Fault::Delay,
        deviations: 1,
        symptom: "but got \"old\"",
        test: |is_fixed| {
            Box::pin(scenarios::leader_is_replaced(
                (!is_fixed).then_some(Bug::StaleRead),
            ))
        },
    },
    Planted {
        name: "careless vote",
        needs: Fault::Delay,
        deviations: 1,
        symptom: "but got \"\"",
        test: |is_fixed| {
            Box::pin(scenarios::leader_crashes(
                (!is_fixed).then_some(Bug::CarelessVote),
            ))
        },
    },
    Planted {
        name: "repeated deposit",
        needs: Fault::Delay,
        deviations: 1,
        symptom: "but the balance is",
        test: |is_fixed| Box::pin(programs::repeated_deposit(is_fixed)),
    },
    Planted {
        name: "overtaken update",
        needs: Fault::Delay,
        deviations: 1,
        symptom: "went backwards",
        test: |is_fixed| Box::pin(programs::overtaken_update(is_fixed)),
    },
    Planted {
        name: "lost request",
        needs: Fault::Loss,
        deviations: 1,
        symptom: "stuck",
        test: |is_fixed| Box::pin(programs::lost_request(is_fixed)),
    },
    Planted {
        name: "late reply",
        needs: Fault::Delay,
        deviations: 1,
        symptom: "another request's reply",
        test: |is_fixed| Box::pin(programs::late_reply(is_fixed)),
    },
    Planted {
        name: "short read",
        needs: Fault::ShortIo,
        deviations: 1,
        symptom: "part of a reply",
        test: |is_fixed| Box::pin(programs::short_read(is_fixed)),
    },
    Planted {
        name: "cancelled read",
        needs: Fault::ShortIo,
        deviations: 2,
        symptom: "lost the start",
        test: |is_fixed| Box::pin(programs::cancelled_read(is_fixed)),
    },
    Planted {
        name: "racing saves",
        needs: Fault::SlowJob,
        deviations: 1,
        symptom: "saved last",
        test: |is_fixed| Box::pin(programs::racing_saves(is_fixed)),
    },
    Planted {
        name: "torn transfer",
        needs: Fault::Moment,
        deviations: 1,
        symptom: "money vanished",
        test: |is_fixed| Box::pin(programs::torn_transfer(is_fixed)),
    },
];
