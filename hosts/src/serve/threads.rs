//! Where judging runs: never on the threads that serve connections, since it may take long or wait.

use std::io;
use std::num::NonZero;
use std::thread::available_parallelism;

use ravelin_runtime::{Guard, STACK_BYTES};
use tokio::runtime::{Builder, Handle, Runtime};

const QUICK_BYTES: usize = 64 << 10;
/// More than one even on one core, since a store may make a quick request wait a little.
const FEWEST_QUICK_THREADS: usize = 2;
const PATIENT_THREADS: usize = 32;

/// Each event under way needs automata of its own, which costs time and memory. So most requests share a few
/// threads, and only those that would hold the others up spread over many.
pub(super) struct Threads {
    quick: Handle,
    patient: Handle,
}

impl Threads {
    /// Gives the runtimes that own them too. The first also serves the connections.
    pub(super) fn start() -> io::Result<(Self, [Runtime; 2])> {
        let build = |builder: &mut Builder, threads| {
            builder.max_blocking_threads(threads).thread_stack_size(STACK_BYTES).build()
        };
        let cores = available_parallelism().map_or(1, NonZero::get);
        let main = build(Builder::new_multi_thread().enable_all(), PATIENT_THREADS)?;
        let quick = build(&mut Builder::new_current_thread(), cores.max(FEWEST_QUICK_THREADS))?;
        Ok((Self { quick: quick.handle().clone(), patient: main.handle().clone() }, [main, quick]))
    }

    pub(super) fn choose(&self, guard: &Guard, body: &[u8]) -> &Handle {
        if guard.has_judge() || body.len() > QUICK_BYTES { &self.patient } else { &self.quick }
    }
}
