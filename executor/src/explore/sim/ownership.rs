//! The lives of machines, and dropping what one leaves behind.

use std::panic::Location;
use std::rc::Rc;

use microtick_timers::driver as timers;

use crate::explore::run::{Actor, Life, Run};
use crate::scheduler::{CallbackQueue, Loop, Macrotask, Origin};

/// Spawns a machine's `main`.
pub(super) type Main = Rc<dyn Fn()>;

pub(super) struct MachineState {
    pub(super) name: Rc<str>,
    pub(super) main: Option<Main>,
    /// The latest.
    pub(super) life: Life,
}

#[derive(Default)]
pub(super) struct Machines {
    pub(super) all: Vec<MachineState>,
    /// Each life's machine, and whether it goes on.
    lives: Vec<(u32, bool)>,
    /// Code of a life that is over is running, and what it has or makes is dropped once it returns.
    pub(super) has_remains: bool,
}

impl Machines {
    pub(super) fn if_alive(&self, life: Life) -> Option<u32> {
        let &(machine, is_alive) = self.lives.get(life as usize)?;
        is_alive.then_some(machine)
    }

    pub(super) fn machine_of(&self, life: Life) -> u32 {
        self.lives[life as usize].0
    }

    pub(super) fn begin_life(&mut self, machine: u32) -> Life {
        let life = self.lives.len() as Life;
        self.lives.push((machine, true));
        self.all[machine as usize].life = life;
        life
    }

    /// Says whether the machine was up.
    pub(super) fn end_life(&mut self, machine: u32) -> bool {
        let life = self.all[machine as usize].life;
        std::mem::take(&mut self.lives[life as usize].1)
    }
}

impl Run {
    pub(super) fn add_machine(&self, name: &str, main: Option<Main>) -> u32 {
        microtick_io::sim::add_machine(name);
        let machines = &mut *self.simulation.machines.borrow_mut();
        let (name, life, number) = (name.into(), 0, machines.all.len() as u32);
        machines.all.push(MachineState { name, main, life });
        machines.begin_life(number);
        number
    }

    pub(super) fn name_of(&self, machine: u32) -> Rc<str> {
        (self.simulation.machines.borrow().all[machine as usize].name).clone()
    }

    pub(in crate::explore) fn machine_name(&self, life: Life) -> Option<Rc<str>> {
        let machine = self
            .simulation
            .machines
            .borrow()
            .lives
            .get(life as usize)?
            .0;
        Some(self.name_of(machine))
    }

    /// " on store", to follow the name of a task.
    pub(in crate::explore) fn on_machine(&self, life: Life) -> String {
        (self.machine_name(life)).map_or(String::new(), |name| format!(" on {name}"))
    }

    pub(super) fn is_alive(&self, life: Life) -> bool {
        self.simulation.machines.borrow().if_alive(life).is_some()
    }

    /// Calls `f` as code of `life`, so that what it makes is that one's.
    pub(super) fn as_part_of<R>(&self, life: Life, f: impl FnOnce() -> R) -> R {
        struct Restore<'a>(&'a Run, Actor);
        impl Drop for Restore<'_> {
            fn drop(&mut self) {
                self.0.owners.borrow_mut().current = self.1;
            }
        }
        crate::scheduler::with(Loop::queue_posts);
        let _restore = Restore(self, self.actor());
        self.owners.borrow_mut().current.life = life;
        let result = f();
        crate::scheduler::with(Loop::queue_posts);
        result
    }

    /// Drops the tasks, callbacks and jobs of every life that is over, and what their destructors
    /// make. A task that is running stays until it returns.
    #[cold]
    pub(super) fn drop_remains(&self, state: &Loop) {
        state.queue_posts();
        while self.drop_tasks(state) | self.drop_callbacks(state) {}
        let jobs = (self.simulation.jobs.borrow_mut()).take_unless(|life| self.is_alive(life));
        state.call(Origin::Foreign, || self.as_part_of(0, || drop(jobs)));
        let is_running = !self.is_alive(self.actor().life)
            || (state.tasks().indices()).any(|index| self.is_dead_task(index));
        self.simulation.machines.borrow_mut().has_remains = is_running;
    }

    fn is_dead_task(&self, index: u32) -> bool {
        !self.is_alive(self.owners.borrow().task(index).actor.life)
    }

    /// Says whether there were any.
    fn drop_tasks(&self, state: &Loop) -> bool {
        let tasks = state.tasks();
        let dead = tasks
            .indices()
            .filter(|&it| self.is_dead_task(it) && !tasks.is_running(it));
        let dead = dead.filter_map(|index| {
            let life = self.owners.borrow().task(index).actor.life;
            Some((life, tasks.get(index)?.clone()))
        });
        let dead = Vec::from_iter(dead);
        drop(tasks);
        for (life, task) in &dead {
            self.as_part_of(*life, || state.cancel_task(task));
        }
        !dead.is_empty()
    }

    /// Says whether there were any. Sleeps and yields go with the futures that hold them.
    fn drop_callbacks(&self, state: &Loop) -> bool {
        type Release<'a> = Box<dyn FnOnce() + 'a>;
        let mut dead: Vec<(Life, &'static Location<'static>, Release<'_>)> = Vec::new();
        let mut owners = self.owners.borrow_mut();
        for timer in owners.timers.iter().flatten() {
            let (key, life) = (timer.key, timer.actor.life);
            if let Some(location) = timers::location(key).filter(|_| !self.is_alive(life)) {
                dead.push((life, location, Box::new(move || timers::cancel(key))));
            }
        }
        for &(key, life) in owners.callbacks.iter().flatten() {
            if !self.is_alive(life)
                && let Some(Origin::Callback(at)) =
                    state.origin_of_macrotask(Macrotask::Callback(key))
            {
                dead.push((life, at, Box::new(move || state.cancel(key))));
            }
        }
        for queue in [
            CallbackQueue::Microtasks,
            CallbackQueue::NextTicks,
            CallbackQueue::Posts,
        ] {
            for (place, life) in owners.queues[queue as usize].iter_mut().enumerate() {
                if !self.is_alive(*life)
                    && let Some(callback) = state.disarm_callback(queue, place)
                {
                    let life = std::mem::take(life);
                    dead.push((life, callback.location, Box::new(|| drop(callback))));
                }
            }
        }
        drop(owners);
        let has_any = !dead.is_empty();
        for (life, location, release) in dead {
            self.as_part_of(life, || state.call(Origin::Callback(location), release));
        }
        has_any
    }
}
