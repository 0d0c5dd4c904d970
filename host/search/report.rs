//! Runs a search over its scopes, and writes the results as ripgrep would.

use std::collections::BTreeSet;
use std::io::Write;
use std::ops::ControlFlow;
use std::time::Instant;

use anyhow::Result;
use grep_printer::Stats;
use serde_json::json;

use super::check::{Candidate, Checked, Checker, Format, Layout};
use super::lookup::{Found, Lookup};
use super::{Pattern, Scope};
use crate::config::Config;
use crate::provider::Loader;
use crate::sandbox::Hit;
use crate::{error, log};

const DEFAULT_HITS: u32 = 10;

pub struct Search {
    pub pattern: Pattern,
    pub format: Format,
    /// For providers with ranked hits.
    pub max_hits: Option<u32>,
    pub cached: bool,
}

#[derive(Default)]
pub struct Outcome {
    pub has_match: bool,
    /// What could not be searched.
    pub errors: Vec<String>,
    /// Why results may be out of date.
    pub warnings: Vec<String>,
}

impl Search {
    /// Stops as soon as `out` takes no more.
    pub fn run(&self, loader: &Loader, config: &Config, scopes: &[Scope], out: impl Write) -> Result<Outcome> {
        let began = Instant::now();
        let mut report =
            Report { format: &self.format, out, outcome: Outcome::default(), stats: Stats::new(), has_output: false };
        let projects: Vec<_> = scopes.chunk_by(|a, b| a.target == b.target).collect();
        for scopes in &projects {
            match self.in_project(loader, config, scopes, &mut report) {
                Ok(ControlFlow::Continue(())) => {}
                Ok(ControlFlow::Break(())) => return Ok(report.outcome),
                Err(failure) if projects.len() > 1 => report.outcome.errors.push(error::with_remedy(&failure)),
                Err(failure) => return Err(failure),
            }
        }
        if self.format.layout == Layout::Json {
            let elapsed = began.elapsed();
            let human = format!("{:0.6}s", elapsed.as_secs_f64());
            let total = json!({"secs": elapsed.as_secs(), "nanos": elapsed.subsec_nanos(), "human": human});
            let summary = json!({"type": "summary", "data": {"elapsed_total": total, "stats": report.stats}});
            let _ = report.write(format!("{summary}\n").as_bytes());
        }
        let flushed = report.out.flush();
        let _ = report.note(flushed);
        Ok(report.outcome)
    }

    fn in_project(
        &self,
        loader: &Loader,
        config: &Config,
        scopes: &[Scope],
        report: &mut Report<impl Write>,
    ) -> Result<ControlFlow<()>> {
        let target = &scopes[0].target;
        let limit = self.max_hits.unwrap_or(DEFAULT_HITS);
        // Compiling the regex, and starting the threads that will use it, can go on meanwhile.
        let (lookup, matcher) = std::thread::scope(|scope| {
            let compiling = scope.spawn(|| rayon::scope(|_| self.pattern.matcher()));
            (Lookup::run(loader, config, target, &self.pattern.query(limit), self.cached), compiling.join())
        });
        let matcher = matcher.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let Lookup { found, behind } = lookup?;
        let (name, project) = (&target.provider, &target.project);
        let warnings = &mut report.outcome.warnings;
        warnings.extend(
            behind.map(|why| format!("the index of {project} in {name} is behind: {why}; run `codeindex-sync sync`")),
        );
        if scopes[0].is_elsewhere {
            warnings.push(format!("{name} does not index linked worktrees, so this answer is about {project}"));
        }
        match found {
            Found::Files(paths) => {
                let in_scope = |scope: &Scope| {
                    Vec::from_iter(
                        paths
                            .iter()
                            .filter_map(|path| Some(Candidate { shown: scope.show(path)?, path: path.clone() })),
                    )
                };
                let checker = Checker { matcher: matcher?, format: &self.format };
                checker
                    .check(project, &Vec::from_iter(scopes.iter().flat_map(in_scope)), |checked| report.file(checked))
            }
            Found::Hits(hits) => {
                let in_scope = hits.into_iter().filter_map(|hit| {
                    let Some(path) = &hit.path else { return Some(hit) };
                    let path = path.strip_prefix(&format!("{project}/")).unwrap_or(path);
                    let shown = scopes.iter().find_map(|scope| scope.show(path))?;
                    Some(Hit { path: Some(shown.to_string_lossy().into()), ..hit })
                });
                Ok(report.hits(name, &Vec::from_iter(in_scope.take(limit as usize))))
            }
        }
    }
}

struct Report<'a, W> {
    format: &'a Format,
    out: W,
    outcome: Outcome,
    stats: Stats,
    has_output: bool,
}

impl<W: Write> Report<'_, W> {
    fn file(&mut self, checked: Checked) -> ControlFlow<()> {
        self.outcome.has_match |= checked.has_match;
        self.outcome.errors.extend(checked.error);
        self.stats += checked.stats;
        if !checked.output.is_empty() && std::mem::replace(&mut self.has_output, true) {
            match self.format.layout {
                Layout::Headings => self.write(b"\n")?,
                Layout::Lines if self.format.before + self.format.after > 0 => self.write(b"--\n")?,
                _ => {}
            }
        }
        self.write(&checked.output)
    }

    /// Their text is a stranger's, so unlike a file's it may hold no escapes.
    fn hits(&mut self, provider: &str, hits: &[Hit]) -> ControlFlow<()> {
        self.outcome.has_match |= !hits.is_empty();
        let mut listed = BTreeSet::new();
        hits.iter().try_for_each(|Hit { path, line, score, text }| {
            let name = path.as_deref().map(log::one_line);
            let output = match (self.format.layout, name) {
                (Layout::Json, _) => {
                    let data = json!({"provider": provider, "path": path, "line": line, "score": score, "text": text});
                    format!("{}\n", json!({"type": "hit", "data": data}))
                }
                (Layout::Paths | Layout::Counts, Some(_)) if !listed.insert(path) => String::new(),
                (Layout::Paths, Some(name)) => format!("{name}\n"),
                (Layout::Counts, Some(name)) => {
                    format!("{name}:{}\n", hits.iter().filter(|hit| hit.path == *path).count())
                }
                (_, name) => {
                    let place = name.into_iter().chain(line.map(|line| line.to_string()));
                    let lines: Vec<_> = text.lines().map(log::printable).collect();
                    place.chain([lines.join("\n") + "\n"]).collect::<Vec<_>>().join(":")
                }
            };
            self.write(output.as_bytes())
        })
    }

    fn write(&mut self, bytes: &[u8]) -> ControlFlow<()> {
        let written = self.out.write_all(bytes);
        self.note(written)
    }

    fn note(&mut self, written: std::io::Result<()>) -> ControlFlow<()> {
        let Err(error) = written else { return ControlFlow::Continue(()) };
        if error.kind() != std::io::ErrorKind::BrokenPipe {
            self.outcome.errors.push(format!("cannot write the results: {error}"));
        }
        ControlFlow::Break(())
    }
}
