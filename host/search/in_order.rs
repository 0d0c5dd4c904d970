//! Lets threads check files side by side while the results come out in order, in bounded memory.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::check::Checked;

/// Once one file has produced this much output, its thread waits for its turn and then streams.
const PART_BYTES: usize = 1 << 20;
/// How much finished output may be buffered out of turn. Beyond this, threads wait for their turn.
const WAITING_BYTES: usize = 8 << 20;

pub type Take<'a> = &'a mut (dyn FnMut(Checked) -> ControlFlow<()> + Send);

pub struct InOrder<'a> {
    state: Mutex<State<'a>>,
    turn_changed: Condvar,
}

struct State<'a> {
    take: Take<'a>,
    /// The position of the file whose results go out next.
    turn: usize,
    early: BTreeMap<usize, Checked>,
    early_bytes: usize,
    waiting_threads: usize,
    has_stopped: bool,
}

impl State<'_> {
    fn give(&mut self, checked: Checked) {
        self.has_stopped = self.has_stopped || (self.take)(checked).is_break();
    }
}

impl<'a> InOrder<'a> {
    pub fn new(take: Take<'a>) -> Self {
        let state = State {
            take,
            turn: 0,
            early: BTreeMap::new(),
            early_bytes: 0,
            waiting_threads: 0,
            has_stopped: false,
        };
        Self {
            state: Mutex::new(state),
            turn_changed: Condvar::new(),
        }
    }

    /// The writer for the file at `position`. Every position from 0 up must get a writer and finish
    /// it, or the later files wait for ever.
    pub fn output(&self, position: usize) -> FileOutput<'_, 'a> {
        FileOutput {
            order: self,
            position,
            bytes: Vec::new(),
            is_continuation: false,
        }
    }

    /// Whether `take` still wants more.
    pub fn flow(&self) -> ControlFlow<()> {
        self.release(self.lock())
    }

    fn lock(&self) -> MutexGuard<'_, State<'a>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for the file's turn, or until `may_go_early` holds.
    fn wait(
        &self,
        position: usize,
        may_go_early: impl Fn(&State) -> bool,
    ) -> MutexGuard<'_, State<'a>> {
        let mut state = self.lock();
        while state.turn != position && !state.has_stopped && !may_go_early(&state) {
            state.waiting_threads += 1;
            state = self
                .turn_changed
                .wait(state)
                .unwrap_or_else(PoisonError::into_inner);
            state.waiting_threads -= 1;
        }
        state
    }

    fn release(&self, state: MutexGuard<State>) -> ControlFlow<()> {
        if state.waiting_threads > 0 {
            self.turn_changed.notify_all();
        }
        if state.has_stopped {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}

/// Where one file's results are written.
pub struct FileOutput<'o, 'a> {
    order: &'o InOrder<'a>,
    position: usize,
    bytes: Vec<u8>,
    is_continuation: bool,
}

impl FileOutput<'_, '_> {
    /// `checked`, with the output that has not gone out yet.
    fn fill(&mut self, checked: Checked) -> Checked {
        let is_continuation = std::mem::replace(&mut self.is_continuation, true);
        Checked {
            output: std::mem::take(&mut self.bytes),
            is_continuation,
            ..checked
        }
    }

    pub fn finish(mut self, checked: Checked) -> ControlFlow<()> {
        let checked = self.fill(checked);
        let mut state = self
            .order
            .wait(self.position, |state| state.early_bytes < WAITING_BYTES);
        state.early_bytes += checked.output.len();
        state.early.insert(self.position, checked);
        while let Some(next) = {
            let turn = state.turn;
            state.early.remove(&turn)
        } {
            state.early_bytes -= next.output.len();
            state.turn += 1;
            state.give(next);
        }
        self.order.release(state)
    }
}

impl Write for FileOutput<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.extend_from_slice(bytes);
        if self.bytes.len() >= PART_BYTES {
            let part = self.fill(Checked {
                is_unfinished: true,
                ..Checked::default()
            });
            let mut state = self.order.wait(self.position, |_| false);
            state.give(part);
            if self.order.release(state).is_break() {
                return Err(io::ErrorKind::BrokenPipe.into());
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A thread that panics never ends its turn, so the other threads are told to stop waiting.
impl Drop for FileOutput<'_, '_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.order.lock().has_stopped = true;
            self.order.turn_changed.notify_all();
        }
    }
}
