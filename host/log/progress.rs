//! A progress bar on stderr for each long call, when that is a terminal.

use std::io::IsTerminal;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

/// Quicker work would only make the bar flicker.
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

/// The bar goes away with the last clone.
#[derive(Clone)]
pub struct Progress(Arc<Bar>);

struct Bar {
    label: String,
    /// None when there is no terminal to show it on.
    show_at: Option<Instant>,
    shown: OnceLock<ProgressBar>,
}

impl Progress {
    pub fn new(label: &str) -> Self {
        Self(Arc::new(Bar {
            label: super::one_line(label),
            show_at: std::io::stderr().is_terminal().then(|| Instant::now() + SHOW_AFTER),
            shown: OnceLock::new(),
        }))
    }

    /// Shows that the work goes on, even if it reports nothing.
    pub fn tick(&self) {
        if let Some(bar) = self.bar() {
            bar.tick();
        }
    }

    pub fn report(&self, done: f64, total: Option<f64>, message: &str) {
        let Some(bar) = self.bar() else { return };
        if let Some(total) = total.filter(|total| *total > 0.0) {
            if bar.length().is_none() {
                bar.set_length(STEPS as u64);
                bar.set_style(style("{prefix} [{bar:30}] {percent}% {elapsed} {wide_msg}"));
            }
            bar.set_position((done / total * STEPS) as u64);
        }
        bar.set_message(super::clean(message));
    }

    fn bar(&self) -> Option<&ProgressBar> {
        self.0.show_at.filter(|at| *at <= Instant::now())?;
        Some(self.0.shown.get_or_init(|| {
            let bar = ProgressBar::no_length()
                .with_style(style("{prefix} {spinner} {elapsed} {wide_msg}"))
                .with_finish(ProgressFinish::AndClear);
            BARS.get_or_init(MultiProgress::new).add(bar).with_prefix(self.0.label.clone())
        }))
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are ours").progress_chars("=> ")
}
