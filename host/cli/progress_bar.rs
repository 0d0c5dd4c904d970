//! A progress bar on stderr for each long call, if stderr is a terminal.

use std::io::IsTerminal;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use crate::events::ProgressSink;
use crate::log;

/// How long a call runs before its bar appears. For quicker work the bar would only flicker.
const SHOW_AFTER: Duration = Duration::from_millis(300);
const STEPS: f64 = 1000.0;

static BARS: OnceLock<MultiProgress> = OnceLock::new();

/// Runs `print` with the bars out of its way.
pub fn suspend<T>(print: impl FnOnce() -> T) -> T {
    match BARS.get() {
        Some(bars) => bars.suspend(print),
        None => print(),
    }
}

/// One call's progress bar. It is cleared from the terminal when it is dropped.
pub struct Bar {
    label: String,
    /// None when there is no terminal to show it on.
    show_at: Option<Instant>,
    shown: OnceLock<ProgressBar>,
}

impl ProgressSink for Bar {
    fn tick(&self) {
        if let Some(bar) = self.bar() {
            bar.tick();
        }
    }

    fn report(&self, done: f64, total: Option<f64>, message: &str) {
        let Some(bar) = self.bar() else { return };
        if let Some(total) = total.filter(|total| *total > 0.0) {
            if bar.length().is_none() {
                bar.set_length(STEPS as u64);
                bar.set_style(style("{prefix} [{bar:30}] {percent}% {elapsed} {wide_msg}"));
            }
            bar.set_position((done / total * STEPS) as u64);
        }
        bar.set_message(log::clean(message));
    }
}

impl Bar {
    pub fn new(label: &str) -> Self {
        let show_at = std::io::stderr()
            .is_terminal()
            .then(|| Instant::now() + SHOW_AFTER);
        Self {
            label: log::one_line(label),
            show_at,
            shown: OnceLock::new(),
        }
    }

    /// The bar on the terminal. None until `show_at`.
    fn bar(&self) -> Option<&ProgressBar> {
        self.show_at.filter(|at| *at <= Instant::now())?;
        Some(self.shown.get_or_init(|| {
            let bar = ProgressBar::no_length()
                .with_style(style("{prefix} {spinner} {elapsed} {wide_msg}"))
                .with_finish(ProgressFinish::AndClear);
            BARS.get_or_init(MultiProgress::new)
                .add(bar)
                .with_prefix(self.label.clone())
        }))
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template)
        .expect("the templates are ours")
        .progress_chars("=> ")
}
