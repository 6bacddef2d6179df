//! Work belongs to the machine whose code made it, and never to the one that set it off.

use microtick::sim::{self, Machine};
use microtick::time::sleep;
use microtick::{Emitter, Observer, Promise, Resolver, spawn};
use microtick_tests::{Log, ms};

use crate::support::plain;

/// A promise, an emitter and an observer, each of which logs the machine that it reacts on.
struct Reactions(Resolver<(), ()>, Emitter<()>, Observer<()>);

impl Reactions {
    async fn made_on(machine: &Machine, log: &Log<String>) -> Self {
        let log = log.clone();
        let make = async move {
            let note = move || log.push(Machine::current().name().to_owned());
            let ((promise, resolver), emitter) = (Promise::with_resolvers(), Emitter::new());
            let notes = [note.clone(), note.clone(), note];
            let [in_reaction, in_listener, in_observer] = notes;
            _ = promise.then(move |()| in_reaction());
            emitter.on(move |()| in_listener());
            Self(resolver, emitter, Observer::new(move |_| in_observer()))
        };
        machine.spawn(make).await.unwrap()
    }

    fn set_off(self) {
        self.0.resolve(());
        self.1.emit(());
        self.1.post(());
        self.2.record(());
    }
}

fn idle(name: &str) -> Machine {
    sim::machine(name, || async {})
}

#[test]
fn reactions_listeners_and_observers_run_on_the_machine_that_made_them() {
    plain(async || {
        let log = Log::new();
        let reactions = Reactions::made_on(&idle("maker"), &log).await;
        idle("other").spawn(async { reactions.set_off() });
        sleep(ms(1)).await;
        assert_eq!(log.take(), ["maker"; 4]);
    });
}

#[test]
fn reactions_listeners_and_observers_of_a_crashed_machine_never_run() {
    plain(async || {
        let (log, maker) = (Log::new(), idle("maker"));
        let reactions = Reactions::made_on(&maker, &log).await;
        maker.restart();
        reactions.set_off();
        sleep(ms(1)).await;
        assert_eq!(log.take(), [""; 0]);
    });
}

#[test]
fn a_reaction_outlives_the_machine_that_settled_its_promise() {
    plain(async || {
        let (log, other) = (Log::new(), idle("other"));
        let Reactions(resolver, ..) = Reactions::made_on(&idle("maker"), &log).await;
        other.spawn(async move {
            resolver.resolve(());
            Machine::current().crash();
        });
        sleep(ms(1)).await;
        assert_eq!(log.take(), ["maker"]);
    });
}

#[test]
fn a_task_inherits_its_machine_at_any_depth_and_is_dropped_there() {
    plain(async || {
        let (log, worker) = (Log::new(), idle("worker"));
        let shared = log.clone();
        let note_drop =
            microtick_tests::OnDrop::new(move || shared.push(Machine::current().name().to_owned()));
        let innermost = async move {
            let _held = note_drop;
            std::future::pending::<()>().await;
        };
        worker.spawn(async { _ = spawn(async { _ = spawn(innermost) }) });
        sleep(ms(1)).await;
        worker.crash();
        assert_eq!(log.take(), ["worker"]);
    });
}

#[test]
fn an_observable_and_a_posted_event_outlive_the_machine_that_made_them() {
    plain(async || {
        let (log, maker, emitter) = (Log::new(), idle("maker"), Emitter::new());
        let value = maker
            .spawn(async { microtick::Observable::new(1) })
            .await
            .unwrap();
        let (crashed, in_listener, in_watcher) = (maker.clone(), log.clone(), log.clone());
        emitter.on(move |()| crashed.crash());
        emitter.on(move |()| in_listener.push(0));
        value.watch(move |&value| in_watcher.push(value));
        maker.spawn(async move { emitter.post(()) });
        sleep(ms(1)).await;
        value.set(2);
        sleep(ms(1)).await;
        assert_eq!(log.take(), [0, 2]);
    });
}
