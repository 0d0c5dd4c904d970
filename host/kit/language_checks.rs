//! The checks of `plugin test` for a language. It runs in the same way as for a provider's job.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::conformance::Verdict;
use super::samples::{Places, Sample};
use crate::formatting;
use crate::language_table::{LanguageMatcher, LanguageTable};
use crate::provider::installed::InstalledPlugin;
use crate::provider::languages;
use crate::sandbox::facts::{FileParser, ParseOptions, ParseOutcome, RegionKind};
use crate::sandbox::{LanguagePool, Plugin};

/// The default of a provider's `maxMemoryMb`.
const MAX_MEMORY_BYTES: u64 = 1 << 30;
const NO_LIMITS: ParseOptions = ParseOptions {
    max_bytes: u64::MAX,
    max_time: Duration::MAX,
    wants_links: true,
};
/// At how many places each sample is cut short.
const CUT_COUNT: usize = 50;
const MAX_SHOWN_DIFFERENCES: usize = 10;

/// Runs the checks, and calls `report` with the name and the verdict of each.
pub fn run(
    plugin: Arc<Plugin>,
    record: &InstalledPlugin,
    samples: &[Sample],
    mut report: impl FnMut(&str, Verdict),
) {
    let mut table = LanguageTable::default();
    languages::add_languages(&mut table.languages, &record.name, record, None);
    let matcher = Arc::new(LanguageMatcher::new(table));
    let load = Box::new(move |_: &_| Ok(plugin.clone()));
    let pool = LanguagePool::new(matcher, MAX_MEMORY_BYTES, load);

    let mut passed_samples = Vec::new();
    for sample in samples {
        let result = check_marks(&pool, sample, sample.text.as_bytes());
        if result.is_ok() {
            passed_samples.push(sample);
        }
        report(&sample.path, Verdict::from_result(result));
    }

    let [windows_check, broken_check] = ["saved on Windows", "cut short or not UTF-8"];
    if passed_samples.is_empty() {
        for check in [windows_check, broken_check] {
            report(check, Verdict::Skipped("no sample has passed"));
        }
        return;
    }
    let result = check_windows_files(&pool, &passed_samples);
    report(windows_check, Verdict::from_result(result));
    let result = check_broken_files(&pool, &passed_samples);
    report(broken_check, Verdict::from_result(result));
}

/// Fails unless `text`, a form of the sample's text, has no syntax error and just the marked places.
fn check_marks(pool: &LanguagePool, sample: &Sample, text: &[u8]) -> Result<()> {
    let facts = match pool.parse(&sample.path, text, NO_LIMITS) {
        ParseOutcome::Parsed { facts, .. } => facts,
        ParseOutcome::NoLanguage | ParseOutcome::Skipped => {
            bail!("no language of the plugin takes this file; check its patterns")
        }
        ParseOutcome::Refused(reason)
        | ParseOutcome::Failed(reason)
        | ParseOutcome::NotTried(reason) => bail!("{reason}"),
    };
    ensure!(
        !sample.marks.is_empty(),
        "it has no marks; end lines with `@defines KIND NAME` or `@uses NAME`"
    );

    let mut differences = sample.marks.differences(&Places::from_facts(&facts, text));
    for kind in [RegionKind::Lost, RegionKind::NearError] {
        if let Some(region) = facts.regions.iter().find(|region| region.kind == kind) {
            let text_before = &text[..region.span.start as usize];
            let line = 1 + memchr::memchr_iter(b'\n', text_before).count();
            differences.insert(
                0,
                format!("there is a syntax error at or after line {line}"),
            );
            break;
        }
    }

    if differences.len() > MAX_SHOWN_DIFFERENCES {
        let hidden_count = differences.len() - MAX_SHOWN_DIFFERENCES;
        differences.truncate(MAX_SHOWN_DIFFERENCES);
        differences.push(formatting::pluralize(hidden_count, "more difference"));
    }
    ensure!(differences.is_empty(), "{}", differences.join("; "));
    Ok(())
}

/// Checks the marks again, with a byte-order mark and CRLF line endings.
fn check_windows_files(pool: &LanguagePool, samples: &[&Sample]) -> Result<()> {
    for sample in samples {
        let text = format!("\u{feff}{}", sample.text.replace('\n', "\r\n"));
        if let Err(failure) = check_marks(pool, sample, text.as_bytes()) {
            bail!("{}: {failure}", sample.path);
        }
    }
    Ok(())
}

/// Fails if the plugin crashes, hangs or gives invalid facts for a file in the middle of an edit, or
/// for one in another encoding. It may refuse such a file.
fn check_broken_files(pool: &LanguagePool, samples: &[&Sample]) -> Result<()> {
    const LATIN_1_LETTER: u8 = 0xe9;
    for sample in samples {
        let text = sample.text.as_bytes();
        for length in (0..text.len()).step_by(text.len().div_ceil(CUT_COUNT)) {
            let (start, rest) = text.split_at(length);
            let with_bad_byte = [start, &[LATIN_1_LETTER], rest].concat();
            for broken_text in [start, &with_bad_byte] {
                let outcome = pool.parse(&sample.path, broken_text, NO_LIMITS);
                if let ParseOutcome::Failed(reason) = outcome {
                    bail!("{} with a change at byte {length} is {reason}", sample.path);
                }
            }
        }
    }
    Ok(())
}
