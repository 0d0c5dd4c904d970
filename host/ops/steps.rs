//! The report of an operation that works in several steps.

use std::ops::Deref;

use anyhow::Result;

/// The steps taken so far. The caller also hears of each one as it is taken, so that an error, a
/// backend that hangs or Ctrl-C cannot hide what was already done.
pub struct Steps<'a, T> {
    taken: Vec<T>,
    on_step: &'a mut dyn FnMut(&T),
}

impl<T> Steps<'_, T> {
    pub fn record(
        mut on_step: impl FnMut(&T),
        work: impl FnOnce(&mut Steps<T>) -> Result<()>,
    ) -> Result<Vec<T>> {
        let mut steps = Steps {
            taken: Vec::new(),
            on_step: &mut on_step,
        };
        work(&mut steps).map(|()| steps.taken)
    }

    pub fn push(&mut self, step: T) {
        (self.on_step)(&step);
        self.taken.push(step);
    }

    pub fn extend(&mut self, steps: impl IntoIterator<Item = T>) {
        steps.into_iter().for_each(|step| self.push(step));
    }
}

impl<T> Deref for Steps<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.taken
    }
}
