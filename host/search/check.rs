//! Checks a project's candidate files on all cores, and gives the results in order.

use std::fs::File;
use std::io;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use anyhow::Result;
use camino::Utf8Path;
use grep_regex::RegexMatcher;

use super::in_order::{FileOutput, InOrder, Take};
use super::printer::Printers;
use super::reader::{Findings, Reader, Subject, quoted};
use super::{OutputMode, SearchSpec};
use crate::checkout::{Tree, names};

/// The fewest files that are worth a thread. With fewer, starting the thread costs more than it saves.
const FILES_PER_THREAD: usize = 4;

/// Why a file is searched.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// Git lists the file as part of the project.
    Listed,
    /// The file was found by walking an ignored folder or a nested repository.
    Walked,
    /// The user named the file. As in ripgrep, it is then searched even if it is binary.
    Named,
}

pub struct Candidate {
    /// Relative to the project.
    pub path: String,
    pub shown: PathBuf,
    pub origin: Origin,
}

/// The result of searching one file, or one part of that result if the output is long.
#[derive(Default)]
pub struct Checked {
    pub output: Vec<u8>,
    /// An earlier part of this file's output has gone out.
    pub is_continuation: bool,
    /// A later part will have the findings.
    pub is_unfinished: bool,
    pub findings: Findings,
    pub error: Option<String>,
}

pub struct Checker<'a> {
    pub spec: &'a SearchSpec,
    pub matcher: &'a RegexMatcher,
    pub project: &'a Utf8Path,
    /// Set when the output takes no more.
    pub only_counts: &'a AtomicBool,
}

/// What each thread keeps between files.
struct Tools<'a> {
    reader: Reader<'a>,
    printers: Printers,
    tree: Tree,
}

impl Checker<'_> {
    /// Searches the candidates and passes each result to `take`, in order, until `take` returns `Break`.
    pub fn check(&self, candidates: &[Candidate], take: Take) -> Result<ControlFlow<()>> {
        let (tree, order, next) = (
            Tree::new(self.project)?,
            InOrder::new(take),
            AtomicUsize::new(0),
        );
        let work = || {
            let reader = Reader::new(self.spec, self.matcher, self.only_counts);
            let mut tools = Tools {
                reader,
                printers: Printers::new(&self.spec.format),
                tree: tree.clone(),
            };
            loop {
                let position = next.fetch_add(1, Ordering::Relaxed);
                let Some(candidate) = candidates.get(position) else {
                    return;
                };
                let mut output = order.output(position);
                let checked = self.check_one(&mut tools, candidate, &mut output);
                if output.finish(checked).is_break() {
                    return;
                }
            }
        };
        let wanted = candidates.len() / FILES_PER_THREAD;
        let threads = if wanted > 1 {
            self.spec.thread_count().min(wanted)
        } else {
            1
        };
        std::thread::scope(|scope| {
            for _ in 1..threads {
                // If a limit on threads or memory refuses this thread, the others do its share.
                let _ = std::thread::Builder::new().spawn_scoped(scope, work);
            }
            work();
        });
        Ok(order.flow())
    }

    fn check_one(
        &self,
        tools: &mut Tools,
        candidate: &Candidate,
        output: &mut FileOutput,
    ) -> Checked {
        let subject = Subject {
            shown: &candidate.shown,
            is_named: candidate.origin == Origin::Named,
        };
        let mut printer = tools.printers.to(output);
        // `folder/*` stands for an unreadable folder, and only opening it brings that out.
        let is_known_file = candidate.origin == Origin::Listed && !candidate.path.ends_with("/*");
        let searched = match self.spec.format.mode {
            OutputMode::Files if is_known_file => tools.reader.name(&subject, &mut printer),
            _ => self
                .open(&mut tools.tree, candidate)
                .and_then(|file| tools.reader.file(&file, &subject, &mut printer)),
        };
        let cause = match searched {
            Ok(findings) => {
                return Checked {
                    findings,
                    ..Checked::default()
                };
            }
            Err(error) => match error.kind() {
                io::ErrorKind::NotFound if subject.is_named => {
                    Some("it is not a regular file".into())
                }
                // The file was deleted, or stopped being a regular file, after it was listed.
                io::ErrorKind::NotFound => None,
                _ => Some(error.to_string()),
            },
        };
        Checked {
            error: cause.map(|cause| format!("{}: {cause}", quoted(&candidate.shown).display())),
            ..Checked::default()
        }
    }

    fn open(
        &self,
        tree: &mut Tree,
        Candidate { path, origin, .. }: &Candidate,
    ) -> io::Result<File> {
        match origin {
            Origin::Walked if self.spec.files.follows_symlinks => {
                let on_disk = self.project.as_std_path().join(names::to_path(path));
                if on_disk.is_file() {
                    File::open(on_disk)
                } else {
                    Err(io::ErrorKind::NotFound.into())
                }
            }
            Origin::Walked | Origin::Named => {
                tree.open_even_in_git_folder(path).map(|open| open.file)
            }
            Origin::Listed => tree.open(path).map(|open| open.file),
        }
    }
}
