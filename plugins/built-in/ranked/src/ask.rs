//! The `ask` tool.

use std::collections::BTreeMap;

use on_demand::gap::{self, GapKind};
use on_demand::page::{self, Hit, Page, Paging, Run};
use on_demand::{Manifest, Request, Sources, ToolAnswer, ToolCall};
use segments::Fault;
use segments::documents::Documents;
use serde::Deserialize;
use serde_json::json;

use crate::excerpt::{self, Excerpt};
use crate::index::{OpenSegment, Reading};
use crate::question::Question;
use crate::ranking::{self, Ranked};
use crate::terms::{Analyzer, Term};
use crate::{evidence, passages, paths};

const DEFAULT_LIMIT: usize = 10;
/// Each term costs a pass over its postings.
const MAX_QUESTION_CHARACTERS: usize = 1000;

pub fn declare(manifest: &Manifest) {
    let description = "Find code by what it does, when you do not know its names. Ranks passages by the question's \
        words, so use those that the code or its comments would. Say \"tests\" or \"docs\" to get those.";
    let properties = json!({
        "question": {"type": "string", "minLength": 1, "maxLength": MAX_QUESTION_CHARACTERS},
        "path": {
            "anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}],
            "description": "Only in these files or folders.",
        },
    });
    page::add_tool(
        manifest,
        "ask",
        description,
        "question",
        properties,
        DEFAULT_LIMIT,
    );
}

#[derive(Deserialize)]
struct Arguments {
    question: String,
    path: Option<Paths>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Paths {
    One(String),
    Several(Vec<String>),
}

pub fn call(request: &Request, call: &ToolCall, answer: &ToolAnswer) -> Result<(), Fault> {
    let Arguments {
        question: text,
        path,
        paging,
    } = on_demand::arguments(call)?;
    if text.chars().count() > MAX_QUESTION_CHARACTERS {
        return Err(Fault::Refused(format!(
            "the question is over {MAX_QUESTION_CHARACTERS} characters; shorten it"
        )));
    }
    let mut analyzer = Analyzer::new(10);
    let question = Question::parse(&text, &mut analyzer);
    if question.terms.is_empty() {
        return Err(Fault::Refused(
            "the question has no words; use `search` to find punctuation".into(),
        ));
    }
    let paths = match path {
        Some(Paths::One(path)) => vec![path],
        Some(Paths::Several(paths)) if !paths.is_empty() => paths,
        _ => vec![String::new()],
    };
    let project = on_demand::project(request);
    let paths: Vec<String> = paths
        .iter()
        .map(|path| paths::in_project(path, &project))
        .collect();
    let stored = on_demand::open_index::<crate::update::Update>(request, &paths, answer)?;
    let mut segments = stored
        .into_iter()
        .map(OpenSegment::open)
        .collect::<Result<Vec<_>, _>>()?;
    let wanted = documents_within(&mut segments, paths.into_iter())?;
    let evidence = evidence::gather(&mut segments, &wanted, &question)?;
    let total = evidence.total();
    let mut page = Page::new(&paging, DEFAULT_LIMIT, total)?;
    let shown = page.among(0, total);
    let ranked = ranking::best(&mut segments, &evidence, &question, shown.end)?;

    let terms = Vec::from_iter(
        question
            .terms
            .iter()
            .map(|(term, _)| *term)
            .zip(evidence.importance),
    );
    let mut sources = Sources::new(request)?;
    hits(&ranked[shown], &terms, &mut sources, &mut analyzer)
        .for_each(|hit| page.push(answer, hit));
    let runs: Vec<Run> = ranked
        .iter()
        .map(|it| Run {
            document: &it.document,
            first: it.position,
            count: 1,
        })
        .collect();
    page.finish(answer, &runs)?;
    sources.report_changed(answer);
    report_gaps(
        answer,
        &mut segments,
        &wanted,
        &text,
        crate::max_file_bytes(request)?,
    )
}

/// The hit for each passage in turn, or None if its file has changed. `terms` are as for `excerpt::of`.
fn hits(
    ranked: &[Ranked],
    terms: &[(Term, f32)],
    sources: &mut Sources,
    analyzer: &mut Analyzer,
) -> impl Iterator<Item = Option<Hit>> {
    let mut hits = BTreeMap::new();
    // Each file is read once, however its passages are spread over the page.
    let mut by_file = Vec::from_iter(ranked.iter().enumerate());
    by_file.sort_by_key(|(_, ranked)| &ranked.document.path);
    for of_file in by_file.chunk_by(|a, b| a.1.document.path == b.1.document.path) {
        let file = sources.text(&of_file[0].1.document);
        let cut = file
            .as_deref()
            .map(passages::without_mark)
            .map(|text| (text, passages::split(text)));
        for &(place, ranked) in of_file {
            let excerpt = cut.as_ref().map(|(text, all)| {
                excerpt::of(text, all[ranked.position].clone(), terms, analyzer)
            });
            hits.insert(place, excerpt.map(|excerpt| hit(ranked, excerpt)));
        }
    }
    hits.into_values()
}

/// Reports the files that were asked about, and whose words the index lacks.
fn report_gaps(
    answer: &ToolAnswer,
    segments: &mut [OpenSegment],
    wanted: &[Documents],
    question: &str,
    max_file_bytes: u64,
) -> Result<(), Fault> {
    let has_text = |(segment, wanted): (&OpenSegment, &Documents)| {
        wanted
            .iter()
            .any(|number| segment.facts[usize::from(number)].passages > 0)
    };
    let mut binary = paths_with(Reading::Binary, segments, wanted)?;
    // Nearly every project has images and the like, so those are named only if nothing else was asked about.
    if segments.iter().zip(wanted).any(has_text) {
        binary.retain(|path| on_demand::paths::has_source_extension(path));
    }
    gap::add(
        answer,
        GapKind::NotRead,
        &Reading::Binary.describe(max_file_bytes),
        &binary,
        None,
    );
    let gaps = [
        (Reading::NotUtf8, !question.is_ascii()),
        (Reading::TooLarge, true),
        (Reading::Unreadable, true),
    ];
    for (reading, matters) in gaps {
        if matters {
            let paths = paths_with(reading, segments, wanted)?;
            gap::add(
                answer,
                GapKind::NotRead,
                &reading.describe(max_file_bytes),
                &paths,
                None,
            );
        }
    }
    Ok(())
}

/// The live documents of each segment that are at or under one of the paths. Every path must have some.
fn documents_within(
    segments: &mut [OpenSegment],
    paths: impl Iterator<Item = String>,
) -> Result<Vec<Documents>, Fault> {
    let mut wanted = Vec::from_iter(
        segments
            .iter()
            .map(|segment| Documents::none(segment.stored.count())),
    );
    for path in paths {
        let mut is_found = path.is_empty();
        for (segment, wanted) in segments.iter_mut().zip(&mut wanted) {
            let own = segment.stored.within(&path)?;
            is_found |= !own.is_empty();
            wanted.add_all(&own);
        }
        if !is_found {
            return Err(Fault::Refused(paths::not_indexed(&path)));
        }
    }
    Ok(wanted)
}

fn paths_with(
    reading: Reading,
    segments: &mut [OpenSegment],
    wanted: &[Documents],
) -> Result<Vec<String>, Fault> {
    let mut paths = Vec::new();
    for (
        OpenSegment {
            stored: segment,
            facts,
            ..
        },
        wanted,
    ) in segments.iter_mut().zip(wanted)
    {
        for (number, _) in (0..)
            .zip(&*facts)
            .filter(|(number, facts)| facts.reading == reading && wanted.contains(*number))
        {
            paths.push(segment.document(number)?.path);
        }
    }
    paths.sort();
    Ok(paths)
}

fn hit(
    ranked: &Ranked,
    Excerpt {
        first_line,
        last_line,
        lines,
        container,
    }: Excerpt,
) -> Hit {
    let range = if first_line == last_line {
        format!("line {first_line}")
    } else {
        format!("lines {first_line}-{last_line}")
    };
    let label = container.as_ref().map_or(format!("[{range}]"), |name| {
        format!("[{range}, around {name}]")
    });
    let text = lines.iter().fold(label, |text, (number, line)| {
        format!("{text}\n  {number}: {line}")
    });
    let excerpt = Vec::from_iter(
        lines
            .into_iter()
            .map(|(number, line)| json!({"line": number, "text": line})),
    );
    let mut fields =
        json!({"score": (f64::from(ranked.score) * 1e4).round() / 1e4, "excerpt": excerpt});
    if let Some(name) = container {
        fields["container"] = name.into();
    }
    Hit {
        path: ranked.document.path.clone(),
        lines: first_line..last_line,
        text,
        fields,
    }
}
