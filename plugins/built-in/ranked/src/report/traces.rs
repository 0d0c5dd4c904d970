//! Gathers frames into stack traces, and leaves out the frames of crash handlers.

use super::frames::{Format, Frame};

/// The frames that a signal or a panic passes through. Those further in only report the failure.
const HANDLER_BOUNDARIES: [&str; 6] = [
    "__restore_rt",
    "_sigtramp",
    "sigpanic",
    "panic",
    "gopanic",
    "rust_begin_unwind",
];
/// A function with one of these in its name reports a failure, and is seldom its cause.
const HANDLER_WORDS: [&str; 16] = [
    "abort",
    "assert",
    "backtrace",
    "bugreport",
    "crash",
    "dumpstack",
    "fatal",
    "panic",
    "precondition",
    "reraise",
    "sigsegv",
    "sighandler",
    "signalhandler",
    "stacktrace",
    "throw",
    "unreachable",
];
/// How much each trace counts against the one before it, as when a sanitizer also shows where the
/// memory was freed.
const FURTHER_TRACE_FACTOR: f32 = 0.6;
/// After this many lines without a frame, the next frame starts another trace. IPython prints several
/// lines of source for each frame.
const MAX_LINES_BETWEEN_FRAMES: usize = 12;

pub struct Trace {
    /// The call that failed comes first.
    pub frames: Vec<Frame>,
    /// From 0 to 1.
    pub weight: f32,
}

#[derive(Default)]
pub struct TraceCollector {
    traces: Vec<Vec<(Frame, Format)>>,
    lines_since_frame: usize,
    has_ended: bool,
    /// Whether the JVM has named a cause. Its last trace is then the one that matters most.
    has_cause: bool,
}

impl TraceCollector {
    pub fn add_frame(&mut self, frame: Frame, format: Format) {
        if self.has_ended || self.traces.is_empty() {
            self.traces.push(Vec::new());
        }
        if let Some(trace) = self.traces.last_mut() {
            trace.push((frame, format));
        }
        self.lines_since_frame = 0;
        self.has_ended = false;
    }

    /// Takes note of a line that is no frame. Returns whether it is the source that Python prints
    /// below a frame.
    pub fn add_other_line(&mut self, line: &str) -> bool {
        let trimmed = line.trim();
        self.lines_since_frame += 1;
        self.has_cause |= trimmed.starts_with("Caused by:");
        let headings = [
            "Traceback (",
            "Caused by:",
            "goroutine ",
            "Thread ",
            "freed by",
            "previously allocated",
        ];
        self.has_ended |= self.lines_since_frame > MAX_LINES_BETWEEN_FRAMES
            || headings.iter().any(|heading| trimmed.starts_with(heading));

        let Some((frame, Format::OutermostFirst)) =
            self.traces.last_mut().and_then(|trace| trace.last_mut())
        else {
            return false;
        };
        // IPython marks the line with an arrow and its number.
        if let Some(marked) = trimmed.trim_start_matches('-').strip_prefix("> ")
            && trimmed.starts_with('-')
        {
            frame.code = marked
                .trim_start()
                .split_once(' ')
                .map(|(_number, code)| code.trim().into());
            return true;
        }
        if self.lines_since_frame == 1 && line.starts_with([' ', '\t']) {
            frame.code = Some(trimmed.into());
            return true;
        }
        false
    }

    pub fn finish(mut self) -> Vec<Trace> {
        if self.has_cause {
            self.traces.reverse();
        }
        let mut traces = Vec::new();
        let mut weight = 1.0;
        for frames in self.traces {
            let frames = without_handlers(innermost_first(frames));
            traces.push(Trace { frames, weight });
            weight *= FURTHER_TRACE_FACTOR;
        }
        traces
    }
}

fn innermost_first(frames_with_formats: Vec<(Frame, Format)>) -> Vec<Frame> {
    let is_reversed = frames_with_formats
        .iter()
        .any(|(_, format)| *format == Format::OutermostFirst);
    let mut frames: Vec<Frame> = Vec::new();
    for (mut frame, format) in frames_with_formats {
        if format == Format::NamesTheCallee {
            let names = std::mem::take(&mut frame.names);
            match frames.last_mut() {
                Some(callee) => callee.names = names,
                None => frames.push(Frame {
                    names,
                    ..Frame::default()
                }),
            }
        }
        frames.push(frame);
    }
    if is_reversed {
        frames.reverse();
    }
    frames
}

fn without_handlers(mut frames: Vec<Frame>) -> Vec<Frame> {
    let boundary = frames.iter().rposition(|frame| {
        frame
            .function()
            .is_some_and(|name| HANDLER_BOUNDARIES.contains(&name))
    });
    if let Some(boundary) = boundary {
        // Rust's `panicked at` comes before its backtrace, and has the place of the failure.
        let mut position = 0;
        frames.retain(|frame| {
            position += 1;
            position > boundary + 1 || (position == 1 && frame.names.is_empty())
        });
    }
    frames
}

/// Returns whether a frame's name says that it only reports a failure.
pub fn is_handler(frame: &Frame) -> bool {
    let names = frame.names.iter().rev().take(2);
    let letters: String = names
        .flat_map(|name| name.chars())
        .filter(|letter| *letter != '_')
        .collect();
    let letters = letters.to_lowercase();
    HANDLER_WORDS.iter().any(|word| letters.contains(word))
}
