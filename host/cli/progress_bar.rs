//! Shows a progress bar for each long call to a plugin or a server, if stderr is a terminal.

use std::io::IsTerminal;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use crate::events::ProgressSink;
use crate::log;

/// How long a call runs before its bar appears. For quicker work the bar would only flicker.
const SHOW_AFTER: Duration = Duration::from_millis(300);

/// The length of every bar. Calls report progress as floats, which are scaled to this many steps.
const BAR_LENGTH: u64 = 1000;

/// The layout of a bar until its call reports a total.
const SPINNER_TEMPLATE: &str = "{prefix} {spinner} {elapsed} {wide_msg}";
const PERCENT_TEMPLATE: &str = "{prefix} [{bar:30}] {percent}% {elapsed} {wide_msg}";

/// All the bars on the terminal. This is unset until the first bar appears.
static VISIBLE_BARS: OnceLock<MultiProgress> = OnceLock::new();

/// Hides the bars while `print` runs, so that they do not mix with its output.
pub fn suspend<T>(print: impl FnOnce() -> T) -> T {
    match VISIBLE_BARS.get() {
        Some(bars) => bars.suspend(print),
        None => print(),
    }
}

/// One call's progress bar. It appears after `SHOW_AFTER`, and is cleared when it is dropped.
pub struct DelayedProgressBar {
    label: String,
    /// When the bar may appear. `None` if stderr is not a terminal.
    show_at: Option<Instant>,
    bar: OnceLock<ProgressBar>,
}

impl DelayedProgressBar {
    pub fn new(label: &str) -> Self {
        let show_at = if std::io::stderr().is_terminal() {
            Some(Instant::now() + SHOW_AFTER)
        } else {
            None
        };
        Self {
            label: log::one_line(label),
            show_at,
            bar: OnceLock::new(),
        }
    }

    /// Returns the bar on the terminal, and creates it on first use. Returns `None` if it is too
    /// early to show the bar, or there is no terminal.
    fn visible_bar(&self) -> Option<&ProgressBar> {
        let show_at = self.show_at?;
        if Instant::now() < show_at {
            return None;
        }
        Some(self.bar.get_or_init(|| self.create_bar()))
    }

    fn create_bar(&self) -> ProgressBar {
        let bar = ProgressBar::no_length()
            .with_style(style_from_template(SPINNER_TEMPLATE))
            .with_finish(ProgressFinish::AndClear);
        let visible_bars = VISIBLE_BARS.get_or_init(MultiProgress::new);
        visible_bars.add(bar).with_prefix(self.label.clone())
    }
}

impl ProgressSink for DelayedProgressBar {
    fn tick(&self) {
        if let Some(bar) = self.visible_bar() {
            bar.tick();
        }
    }

    fn report(&self, done: f64, total: Option<f64>, message: &str) {
        let Some(bar) = self.visible_bar() else {
            return;
        };

        if let Some(total) = total
            && total > 0.0
        {
            // The first report with a total turns the spinner into a bar.
            if bar.length().is_none() {
                bar.set_length(BAR_LENGTH);
                bar.set_style(style_from_template(PERCENT_TEMPLATE));
            }
            let fraction_done = done / total;
            bar.set_position((fraction_done * BAR_LENGTH as f64) as u64);
        }
        bar.set_message(log::clean(message));
    }
}

/// Returns a style in which a bar looks like `===>   `.
fn style_from_template(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template)
        .expect("the templates are valid constants")
        .progress_chars("=> ")
}
