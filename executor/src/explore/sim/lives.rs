//! The lives of machines, and dropping what one leaves behind.
//!
//! A life is a context, so all that its code makes belongs to it too. A crash cancels the context.

use std::rc::Rc;

use microtick_common::AsyncContext;
use microtick_timers::driver as timers;

use crate::explore::run::{Life, Run};
use crate::report::{MachineName, Origin};
use crate::scheduler::{Action, Loop, MicrotaskQueue};
use crate::support::{Callback, OnDrop};

/// Spawns a machine's `main`.
pub(super) type Main = Rc<dyn Fn()>;

pub(super) struct MachineState {
    pub(super) name: Rc<str>,
    pub(super) main: Option<Main>,
    /// The context of its latest life.
    context: AsyncContext,
}

#[derive(Default)]
pub(super) struct Machines {
    pub(super) all: Vec<MachineState>,
    /// The machine of each life.
    lives: Vec<u32>,
    /// Code of a life that is over is running, and what it has or makes is dropped once it returns.
    pub(super) has_remains: bool,
}

impl Machines {
    /// The machine of the running code.
    pub(super) fn current(&self) -> u32 {
        self.lives[Life::current().0 as usize]
    }

    pub(super) fn begin_life(&mut self, number: u32) {
        let (machine, life) = (
            &mut self.all[number as usize],
            Life(self.lives.len() as u32),
        );
        let named = AsyncContext::default().with(MachineName(machine.name.clone()));
        machine.context = named.with(life);
        self.lives.push(number);
    }
}

impl Run {
    pub(super) fn add_machine(&self, name: &str, main: Option<Main>) -> u32 {
        microtick_io::sim::add_machine(name);
        self.limits.process.inspect(|it| it.add_machine(name));
        let machines = &mut *self.simulation.machines.borrow_mut();
        let (name, context, number) = (
            name.into(),
            AsyncContext::default(),
            machines.all.len() as u32,
        );
        machines.all.push(MachineState {
            name,
            main,
            context,
        });
        machines.begin_life(number);
        number
    }

    pub(in crate::explore) fn name_of(&self, machine: u32) -> Rc<str> {
        self.simulation.machines.borrow().all[machine as usize]
            .name
            .clone()
    }

    /// The context of a machine's latest life.
    pub(super) fn context_of(&self, machine: u32) -> AsyncContext {
        self.simulation.machines.borrow().all[machine as usize]
            .context
            .clone()
    }

    /// Drops the tasks, callbacks and jobs of every life that is over, and what their
    /// destructors make. A task that is running stays until it returns. A promise's reaction
    /// is dropped when it would have run.
    #[cold]
    pub(super) fn drop_remains(&self, state: &Loop) {
        state.queue_posts();
        let drop_some =
            &mut || drop_tasks(state) | self.drop_callbacks(state) || self.drop_jobs(state);
        self.with_disks_frozen(state, || {
            self.limits.process.inspect(|it| it.drop_remains(drop_some));
            while drop_some() {}
        });
        let tasks = state.tasks().borrow();
        let is_dead = |index| tasks.context(index).is_cancelled();
        self.simulation.machines.borrow_mut().has_remains =
            AsyncContext::current().is_cancelled() || tasks.indices().into_iter().any(is_dead);
    }

    /// Says whether there were any. What a job's closure holds is of its life too.
    fn drop_jobs(&self, state: &Loop) -> bool {
        let jobs = self.simulation.jobs.borrow_mut().take_cancelled();
        let has_any = !jobs.is_empty();
        for (job, context) in jobs {
            let _entered = context.enter();
            state.reporter().call(Origin::Foreign, || drop(job));
        }
        has_any
    }

    /// Says whether there were any. Sleeps and yields go with the futures that hold them.
    fn drop_callbacks(&self, state: &Loop) -> bool {
        let mut dead = Vec::new();
        // A callback that does nothing takes its place in the queue.
        let mut take_if_dead = |queued: &mut Callback| {
            if queued.context.is_cancelled() {
                let nothing = Callback::new(queued.location, || {}).without_context();
                dead.push(std::mem::replace(queued, nothing));
            }
        };
        for queue in [MicrotaskQueue::Main, MicrotaskQueue::NextTick] {
            state
                .microtasks()
                .queued(queue)
                .iter_mut()
                .for_each(&mut take_if_dead);
        }
        for post in state.inbox().posts.borrow_mut().iter_mut() {
            take_if_dead(&mut post.callback);
        }
        let is_dead = |it: &Action| matches!(it, Action::Call(it) if it.context.is_cancelled());
        let keys = Vec::from_iter(state.macrotasks().actions().keys_where(is_dead));
        for key in keys {
            if let Some(Action::Call(callback)) = state.cancel(key) {
                dead.push(callback);
            }
        }
        for &(key, _) in self.owners.borrow().timers.iter().flatten() {
            if let Some((location, context)) =
                timers::callback(key).filter(|it| it.1.is_cancelled())
            {
                let cancel = OnDrop(move || drop(timers::cancel(key)));
                let closure = Box::new(|| drop(cancel));
                dead.push(Callback {
                    location,
                    context,
                    closure,
                });
            }
        }
        let has_any = !dead.is_empty();
        for callback in dead {
            // Its context is cancelled, so this drops it.
            state
                .reporter()
                .call(Origin::Callback(callback.location), || callback.run());
        }
        has_any
    }
}

/// Says whether there were any.
fn drop_tasks(state: &Loop) -> bool {
    let is_dead = |&index: &u32| {
        let tasks = state.tasks().borrow();
        tasks.get(index).is_some_and(|it| !it.is_busy()) && tasks.context(index).is_cancelled()
    };
    let indices = state.tasks().borrow().indices();
    indices
        .into_iter()
        .filter(is_dead)
        .map(|index| state.cancel_task(index))
        .count()
        > 0
}
