//! Keeps sessions between the questions of a long-lived `serve`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio::sync::oneshot;

use super::server::Address;
use super::{Server, Session};
use crate::model::Target;

/// A session, and the runtime that its tasks and pipes belong to.
pub struct Warm {
    pub runtime: Runtime,
    pub session: Session,
}

/// What a call is lent, and what it leaves.
#[derive(Default)]
pub enum Lent {
    #[default]
    Nothing,
    Session(Box<Warm>),
    /// The server went away under the call, and a new one may do better.
    Died,
}

#[derive(Clone, Default)]
pub struct Loan(Arc<Mutex<Lent>>);

impl Loan {
    pub fn replace(&self, lent: Lent) -> Lent {
        std::mem::replace(&mut locked(&self.0), lent)
    }
}

pub struct Terms {
    pub target: Target,
    pub keep_for: Duration,
    /// When the last job succeeded. A session from before that is not lent.
    pub indexed_at: Option<Timestamp>,
}

/// Holds at most one session for each target.
#[derive(Default)]
pub struct Pool(Mutex<HashMap<Target, Arc<Mutex<Option<Keeper>>>>>);

impl Pool {
    /// Runs one call with the target's session, after any call that has it now. `call` gets the server to start
    /// if it is lent none, and no loan at all while a job runs. Also returns whether the server died, and another may be tried.
    pub fn lend<T>(
        &self,
        terms: Terms,
        mut server: Server,
        call: impl FnOnce(Server, Option<Loan>) -> T,
    ) -> (T, bool) {
        let place = locked(&self.0).entry(terms.target).or_default().clone();
        let mut place = locked(&place);
        let fingerprint = json!([server.fingerprint(), terms.indexed_at]);
        let is_wanted_by_job = server.right_of_way.is_claimed();
        let warm = place
            .take()
            .and_then(|keeper| keeper.end((!is_wanted_by_job).then_some(&fingerprint)));
        if is_wanted_by_job {
            drop(place);
            return (call(server, None), false);
        }
        if let Address::Program(launch) = &mut server.address {
            launch.gives_way = Some(server.right_of_way.clone());
        }
        let loan = Loan(Arc::new(Mutex::new(
            warm.map_or(Lent::Nothing, Lent::Session),
        )));
        let right_of_way = server.right_of_way.clone();
        let answer = call(server, Some(loan.clone()));
        match loan.replace(Lent::Nothing) {
            Lent::Session(warm) => *place = Keeper::start(warm, fingerprint, terms.keep_for),
            // A server that was stopped for a job is not replaced, or the new one would race that job's.
            Lent::Died => return (answer, !right_of_way.is_claimed()),
            Lent::Nothing => {}
        }
        (answer, false)
    }

    /// Returns once the idle servers are gone. One that is in use goes when its supervisor sees us exit.
    pub fn close(&self) {
        let places = std::mem::take(&mut *locked(&self.0));
        let keepers = places
            .values()
            .filter_map(|place| place.try_lock().ok()?.take());
        // Every keeper loses its recall before any is waited for, so the servers stop side by side.
        Vec::from_iter(keepers.map(|keeper| keeper.thread))
            .into_iter()
            .for_each(|thread| drop(thread.join()));
    }
}

/// A thread that drives an idle session, so that its server is still heard, and closes it when its time is up.
struct Keeper {
    fingerprint: Value,
    /// Dropping this closes the session.
    recall: oneshot::Sender<()>,
    thread: JoinHandle<Option<Box<Warm>>>,
}

impl Keeper {
    fn start(mut warm: Box<Warm>, fingerprint: Value, keep_for: Duration) -> Option<Self> {
        let (recall, recalled) = oneshot::channel();
        let keep = move || {
            let Warm { runtime, session } = &mut *warm;
            let is_recalled = runtime.block_on(async {
                tokio::select! {
                    biased;
                    () = session.ended() => false,
                    recall = recalled => recall.is_ok(),
                    () = tokio::time::sleep(keep_for) => false,
                }
            });
            if is_recalled {
                return Some(warm);
            }
            runtime.block_on(session.close());
            warm.runtime.shutdown_background();
            None
        };
        Some(Self {
            fingerprint,
            recall,
            thread: std::thread::Builder::new().spawn(keep).ok()?,
        })
    }

    /// Gives the session back if it is alive and has the `wanted` fingerprint. Otherwise waits until its server is gone.
    fn end(self, wanted: Option<&Value>) -> Option<Box<Warm>> {
        match wanted == Some(&self.fingerprint) {
            true => _ = self.recall.send(()),
            false => drop(self.recall),
        }
        self.thread.join().ok()?
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
