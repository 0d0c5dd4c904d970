//! Ranks the test files by how much each is worth running after a change, and says why.
//!
//! Each kind of evidence gives a test a strength from 0 to 1, and the test's score is their weighted sum.

use std::collections::{BTreeMap, BTreeSet};

use guest::host::files::ChangeKind;
use guest::page::Hit;
use guest::{Checkout, PluginError, paths};
use serde_json::json;

use super::changed_files::{ChangedFile, is_covered};
use super::test_files::{self, is_runnable_test};
use super::test_reach::Reach;
use super::users::Origin;
use crate::tools::CallContext;
use crate::words::words;

/// Further words of a change are not looked up. The longest come first.
const MAX_WORDS: usize = 60;
const MIN_WORD_LENGTH: usize = 3;
/// A word in more files than this says too little about any of them.
const MAX_FILES_WITH_WORD: usize = 300;
/// About what a test gets for words that many files have. It keeps the best test from getting the full
/// weight for those alone.
const SUM_OF_COMMON_WORDS: f64 = 0.02;
const MIN_COMMITS_TOGETHER: usize = 2;
/// Tests are matched by name against at most this many changed files, and as many symbols.
const MAX_SOURCES: usize = 200;

// The weights of the kinds of evidence. docs/performance.md says on which repositories they were chosen.
const CHANGED_WEIGHT: f64 = 10.0;
const HISTORY_WEIGHT: f64 = 2.5;
const REACH_WEIGHT: f64 = 2.0;
const WORDS_WEIGHT: f64 = 1.5;
const NAME_WEIGHT: f64 = 1.0;

/// A weaker match of names is no reason on its own to run a test.
const MIN_NAME_MATCH: f64 = 0.25;
/// A test that has only weak reasons is listed if they add up to this score.
const MIN_SCORE_FOR_WEAK_REASONS: f64 = 0.3;

/// A test file, with the words of its name that say what it tests.
struct NamedTest {
    path: String,
    words: Vec<String>,
}

/// A changed file or symbol that a test may be named for.
struct Subject<'a> {
    name: &'a str,
    path: &'a str,
    words: Vec<String>,
}

/// Takes the words of a test and of a subject, and returns how well they match, from 0 to 1.
type NameMatch = fn(&[String], &[String]) -> f64;

/// Why one test is worth running.
#[derive(Default)]
struct TestScore {
    score: f64,
    strong_reasons: Vec<String>,
    /// These are shown only if there is no strong one.
    weak_reasons: Vec<String>,
}

#[derive(Default)]
struct Advice {
    scores_by_test: BTreeMap<String, TestScore>,
}

/// Returns a hit for each test file that has a reason to be run, the best first.
pub fn rank(
    context: &mut CallContext,
    checkout: &Checkout,
    files: &[ChangedFile],
    origins: &[Origin],
    reaches: BTreeMap<String, Reach>,
) -> Result<Vec<Hit>, PluginError> {
    let is_strong = true;
    let mut advice = Advice::default();
    let mut sources = Vec::new();
    for file in files {
        if !is_runnable_test(&file.path) {
            sources.push(file);
        } else if file.kind != ChangeKind::Deleted {
            advice.add(
                &file.path,
                CHANGED_WEIGHT,
                "changed itself".into(),
                is_strong,
            );
        }
    }
    // A changelog changes with everything, so other files count only if no code has changed.
    if sources
        .iter()
        .any(|file| paths::has_source_extension(&file.path))
    {
        sources.retain(|file| paths::has_source_extension(&file.path));
    }
    sources.truncate(MAX_SOURCES);

    let strongest_reach = reaches
        .values()
        .map(|reach| reach.strength)
        .fold(1.0, f64::max);
    for (path, reach) in reaches {
        let score = REACH_WEIGHT * reach.strength / strongest_reach;
        advice.add(&path, score, reach.reason, is_strong);
    }
    let tests = list_tests(checkout);
    advice.add_named_tests(&tests, &file_subjects(&sources), test_files::name_match);
    advice.add_named_tests(&tests, &symbol_subjects(origins), test_files::symbol_match);
    advice.add_history(checkout, &sources);
    advice.add_shared_words(context, changed_words(&sources, origins))?;
    Ok(advice.into_hits())
}

impl Advice {
    fn add(&mut self, test: &str, score: f64, reason: String, is_strong: bool) {
        let test_score = self.scores_by_test.entry(test.into()).or_default();
        test_score.score += score;
        if is_strong {
            test_score.strong_reasons.push(reason);
        } else {
            test_score.weak_reasons.push(reason);
        }
    }

    /// Adds the tests whose names match those of the `subjects`.
    fn add_named_tests(
        &mut self,
        tests: &[NamedTest],
        subjects: &[Subject],
        name_match: NameMatch,
    ) {
        let mut best_by_test: BTreeMap<&str, (f64, &str)> = BTreeMap::new();
        for subject in subjects.iter().take(MAX_SOURCES) {
            for (test, strength) in tests_named_for(subject, tests, name_match) {
                let best = best_by_test.entry(test).or_default();
                if strength > best.0 {
                    *best = (strength, subject.name);
                }
            }
        }
        for (test, (strength, name)) in best_by_test {
            let reason = format!("named for {name}");
            self.add(
                test,
                NAME_WEIGHT * strength,
                reason,
                strength >= MIN_NAME_MATCH,
            );
        }
    }

    /// Adds the tests that recent commits changed together with a changed file.
    fn add_history(&mut self, checkout: &Checkout, sources: &[&ChangedFile]) {
        let source_paths: Vec<String> = sources.iter().map(|file| file.path.clone()).collect();
        let commits = checkout.recent_commits(&source_paths);

        let mut counts_and_weights: BTreeMap<&str, (usize, f64)> = BTreeMap::new();
        // Starting at 1 keeps a single commit from counting as a habit.
        let mut total_weight = 1.0;
        for (age, commit) in commits.iter().enumerate() {
            let tests: Vec<&String> = commit
                .iter()
                .filter(|path| is_runnable_test(path))
                .collect();
            if tests.is_empty() {
                continue;
            }
            // Work on a feature often spans a few commits, so the latest count the most.
            let commit_weight = 1.0 / (1.0 + age as f64 / 10.0);
            total_weight += commit_weight;
            for test in &tests {
                let (count, weight) = counts_and_weights.entry(test).or_default();
                *count += 1;
                *weight += commit_weight / (tests.len() as f64).sqrt();
            }
        }

        for (test, (count, weight)) in counts_and_weights {
            let reason = format!("changed together in {count} of {} commits", commits.len());
            let score = HISTORY_WEIGHT * weight / total_weight;
            self.add(test, score, reason, count >= MIN_COMMITS_TOGETHER);
        }
    }

    /// Adds the tests that have the words of the changed lines. A rare word counts the most.
    fn add_shared_words(
        &mut self,
        context: &mut CallContext,
        changed_words: Vec<String>,
    ) -> Result<(), PluginError> {
        let mut words_by_test: BTreeMap<String, Vec<(f64, String)>> = BTreeMap::new();
        for word in changed_words {
            let Some(mut files) = context
                .index()
                .few_files_with_word(&word, MAX_FILES_WITH_WORD)?
            else {
                continue;
            };
            let rarity_in_project = 1.0 / (files.len() as f64).sqrt();
            files.retain(|file| is_runnable_test(&file.document.path));
            let rarity = rarity_in_project / files.len() as f64;
            for test in files {
                // A long file has many words by chance.
                let length = f64::from(test.document.weight + 100).ln();
                let test_words = words_by_test.entry(test.document.path).or_default();
                test_words.push((rarity / length, word.clone()));
            }
        }

        let sum_of = |words: &Vec<(f64, String)>| words.iter().map(|(value, _)| value).sum::<f64>();
        let best_sum = words_by_test.values().map(sum_of).fold(0.0, f64::max);
        for (test, test_words) in &words_by_test {
            let Some((_, rarest_word)) = test_words.iter().max_by(|(a, _), (b, _)| a.total_cmp(b))
            else {
                continue;
            };
            let score = WORDS_WEIGHT * sum_of(test_words) / (best_sum + SUM_OF_COMMON_WORDS);
            let is_strong = false;
            self.add(
                test,
                score,
                format!("has the word {rarest_word}"),
                is_strong,
            );
        }
        Ok(())
    }

    fn into_hits(self) -> Vec<Hit> {
        let mut tests = Vec::from_iter(self.scores_by_test);
        tests.sort_by(|(_, a), (_, b)| b.score.total_cmp(&a.score));

        let mut hits = Vec::new();
        for (path, test) in tests {
            let reasons = if !test.strong_reasons.is_empty() {
                test.strong_reasons
            } else if test.score >= MIN_SCORE_FOR_WEAK_REASONS {
                test.weak_reasons
            } else {
                continue;
            };
            hits.push(Hit {
                path,
                first_line: 1,
                last_line: 1,
                text: format!("test  [{}]", reasons.join("; ")),
                fields: json!({"role": "test", "reasons": reasons}),
            });
        }
        hits
    }
}

fn list_tests(checkout: &Checkout) -> Vec<NamedTest> {
    let mut tests = Vec::new();
    for path in checkout.paths() {
        if test_files::may_be_test(&path) && is_runnable_test(&path) {
            let words = test_files::subject_words(&path);
            tests.push(NamedTest { path, words });
        }
    }
    tests
}

fn file_subjects<'a>(sources: &[&'a ChangedFile]) -> Vec<Subject<'a>> {
    let mut subjects = Vec::new();
    for source in sources {
        subjects.push(Subject {
            name: source.path.rsplit('/').next().unwrap_or(&source.path),
            path: &source.path,
            words: test_files::subject_words(&source.path),
        });
    }
    subjects
}

fn symbol_subjects(origins: &[Origin]) -> Vec<Subject<'_>> {
    let mut subjects = Vec::new();
    for Origin { definition, .. } in origins {
        if !paths::is_test(definition.file.path_in_project()) {
            subjects.push(Subject {
                name: definition.name(),
                path: definition.file.path(),
                words: test_files::name_words(definition.name()),
            });
        }
    }
    subjects
}

/// Returns how well the name of each test matches that of `subject`, if it does at all.
fn tests_named_for<'a>(
    subject: &Subject,
    tests: &'a [NamedTest],
    name_match: NameMatch,
) -> Vec<(&'a str, f64)> {
    let mut matches = Vec::new();
    for test in tests {
        let strength = name_match(&test.words, &subject.words);
        if strength > 0.0 {
            matches.push((test.path.as_str(), strength));
        }
    }

    // Of two tests named `utils`, the one in the folders of the source is likelier to be its test.
    let shared_folders = |test: &str| test_files::shared_folders(test, subject.path);
    let most_shared = matches
        .iter()
        .map(|(test, _)| shared_folders(test))
        .max()
        .unwrap_or(0);
    for (test, strength) in &mut matches {
        *strength *= 0.5_f64.powi((most_shared - shared_folders(test)) as i32);
    }
    matches
}

/// Returns the words on the lines that the change has added or removed, and the names of the symbols
/// around those lines.
fn changed_words(sources: &[&ChangedFile], origins: &[Origin]) -> Vec<String> {
    let mut found = BTreeSet::new();
    for file in sources {
        for (version, other) in [(&file.old, &file.new), (&file.new, &file.old)] {
            let Some(version) = version else {
                continue;
            };
            for line in version.lines_missing_from(other.as_ref()) {
                let text = version.slice(&line);
                for word in words(text) {
                    if !is_covered(&version.comments, line.start + word.start as u32) {
                        found.insert(String::from_utf8_lossy(&text[word]).into_owned());
                    }
                }
                let around = version
                    .symbols
                    .iter()
                    .filter(|symbol| symbol.whole.contains(&line.start));
                found.extend(around.map(|symbol| symbol.name.clone()));
            }
        }
    }
    // The uses of these have been resolved, so a test that only has the word means something else.
    for origin in origins {
        found.remove(origin.definition.name());
    }
    let mut found = Vec::from_iter(found);
    found.retain(|word| word.len() >= MIN_WORD_LENGTH);
    found.sort_by_key(|word| std::cmp::Reverse(word.len()));
    found.truncate(MAX_WORDS);
    found
}
