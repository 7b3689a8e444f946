//! Where judging runs: never on the threads that serve connections, since it may take long or wait.

use std::io;
use std::num::NonZero;
use std::sync::Arc;
use std::thread::available_parallelism;

use hyper::StatusCode;
use ravelin_runtime::{Guard, STACK_BYTES};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::Semaphore;

use crate::http::reply::Refusal;

const QUICK_BYTES: usize = 64 << 10;
/// More than one even on one core, since a store may make a quick request wait a little.
const FEWEST_QUICK_THREADS: usize = 2;
const PATIENT_THREADS: usize = 32;
/// Enough that a thread finds more work when it has finished.
const PLACES_A_THREAD: usize = 16;

/// More threads than cores only cost time and memory. So most requests share a few
/// threads, and only those that would hold the others up spread over many.
pub(super) struct Threads {
    quick: Pool,
    patient: Pool,
}

struct Pool {
    runtime: Handle,
    /// Work waits for a place before it is queued, so that the work of a client that has gone is dropped.
    places: Arc<Semaphore>,
}

impl Pool {
    fn new(runtime: &Runtime, threads: usize) -> Self {
        Self { runtime: runtime.handle().clone(), places: Semaphore::new(PLACES_A_THREAD * threads).into() }
    }
}

impl Threads {
    /// Gives the runtimes that own them too. The first also serves the connections.
    pub(super) fn start() -> io::Result<(Self, [Runtime; 2])> {
        let build = |builder: &mut Builder, threads| {
            builder.max_blocking_threads(threads).thread_stack_size(STACK_BYTES).build()
        };
        let cores = available_parallelism().map_or(1, NonZero::get).max(FEWEST_QUICK_THREADS);
        let main = build(Builder::new_multi_thread().enable_all(), PATIENT_THREADS)?;
        let quick = build(&mut Builder::new_current_thread(), cores)?;
        Ok((
            Self { quick: Pool::new(&quick, cores), patient: Pool::new(&main, PATIENT_THREADS) },
            [main, quick],
        ))
    }

    /// Does work in which `guard` judges `size` bytes.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        guard: &Guard,
        size: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        let pool = if guard.has_judge() || size > QUICK_BYTES { &self.patient } else { &self.quick };
        let place = pool.places.clone().acquire_owned().await;
        let done = pool.runtime.spawn_blocking(move || (work(), place).0).await;
        done.map_err(|_| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "judging failed"))
    }
}
