//! The `ask` tool: its schema, the steps that answer a call, and the format of its hits and gaps. A
//! *gap* is a list of files that may hold results which the answer lacks.
//!
//! Each result is a *passage*, a run of lines from one file. The index is stored in *segments*,
//! each of which holds some of the *documents* (indexed files).

use std::collections::BTreeMap;

use guest::files::QuotedFiles;
use guest::gap::{self, GapKind};
use guest::page::{self, Hit, Page, Paging, ResultRun};
use guest::paths::{PathArgument, ProjectFolders};
use guest::segments::DocumentSet;
use guest::{Manifest, PluginError, Request, ToolAnswer, ToolCall, paths};
use serde::Deserialize;
use serde_json::json;

use crate::clues::ClueSearch;
use crate::excerpt::Excerpt;
use crate::index::{OpenSegment, ReadStatus};
use crate::indexing::PassageIndexer;
use crate::outlines::Outlines;
use crate::question::{Question, WeightedTerm};
use crate::ranking::{self, RankedPassage};
use crate::report::{MAX_PLAIN_QUESTION_BYTES, Report};
use crate::terms::Analyzer;
use crate::{passages, report_question, scoring};

/// The number of results in a page, unless the call gives a `limit`.
const DEFAULT_LIMIT: usize = 10;
const MAX_QUESTION_BYTES: usize = 256 << 10;
/// The stem cache has 2 to this power of entries. A small cache is enough, because a call analyses
/// only the question and the results.
const STEM_CACHE_BITS: u32 = 10;

/// The arguments of a call of `ask`.
#[derive(Deserialize)]
struct Arguments {
    question: String,
    path: Option<PathArgument>,
    #[serde(flatten)]
    paging: Paging,
}

/// Adds the `ask` tool to the plugin's manifest.
pub fn declare_tool(manifest: &Manifest) {
    let description = "Find code by what it does, or from a whole bug report or stack trace. Ranks passages by \
        words, so use those that the code would. Say \"tests\" or \"docs\" to get those.";
    let required_property = "question";
    let properties = json!({
        "question": {"type": "string", "minLength": 1},
        "path": {
            "anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}],
            "description": "Only in these files or folders.",
        },
    });
    page::add_tool(
        manifest,
        "ask",
        description,
        required_property,
        properties,
        DEFAULT_LIMIT,
    );
}

/// Runs one call of `ask`, and writes a page of hits and any gaps to `answer`.
pub fn answer_question(
    request: &Request,
    call: &ToolCall,
    answer: &ToolAnswer,
) -> Result<(), PluginError> {
    let arguments: Arguments = guest::parse_arguments(call)?;
    let mut analyzer = Analyzer::new(STEM_CACHE_BITS);
    let (question, report) = parse_question(&arguments.question, &mut analyzer)?;
    let project_path = guest::project_path(request);
    let search_paths = paths::normalize_all(arguments.path, &project_path);

    let stored_segments =
        guest::job::open_fresh_index::<PassageIndexer>(request, &search_paths, answer)?;
    let mut segments = OpenSegment::open_all(stored_segments)?;
    let searched_documents = documents_within(&mut segments, &search_paths)?;

    let mut quoted_files = QuotedFiles::new(request)?;
    let mut outlines = Outlines::new(guest::files::checkout(request)?);
    let mut clue_search = ClueSearch {
        segments: &mut segments,
        searched_documents: &searched_documents,
        analyzer: &mut analyzer,
        quoted_files: &mut quoted_files,
        outlines: &mut outlines,
        project_name: project_path.rsplit('/').next().unwrap_or_default(),
        project_folders: ProjectFolders::new(request),
    };
    let mut clues = Vec::new();
    if let Some(report) = &report {
        clues = clue_search.find(report)?;
    } else if question.wants_instructions {
        clues = clue_search.find_instructions()?;
    }

    let matches = scoring::find_matches(&mut segments, &searched_documents, &question, &clues)?;
    let result_count = matches.result_count();
    let mut page = Page::new(&arguments.paging, DEFAULT_LIMIT, result_count)?;
    // The positions of this page's results among all the results.
    let page_range = page.remaining_in(0, result_count);
    // The results of the earlier pages are ranked too, since a cursor holds a hash of them.
    let ranked = ranking::best_passages(&mut segments, &matches, &question, page_range.end)?;

    let hits = build_hits(
        &ranked[page_range],
        &matches.weighted_terms,
        &mut outlines,
        &mut quoted_files,
        &mut analyzer,
    );
    for hit in hits {
        page.push(answer, hit);
    }
    page.finish(answer, &cursor_runs(&ranked))?;

    quoted_files.report_changed(answer);
    let max_file_bytes = crate::max_file_bytes(request)?;
    report_gaps(
        answer,
        &mut segments,
        &searched_documents,
        &arguments.question,
        max_file_bytes,
    )
}

/// Parses a question, or refuses it if it is too long or has no words. Also returns the report, unless
/// the question is a plain one.
fn parse_question(
    text: &str,
    analyzer: &mut Analyzer,
) -> Result<(Question, Option<Report>), PluginError> {
    if text.len() > MAX_QUESTION_BYTES {
        return Err(PluginError::Refused(
            "the question is over 256 kB; keep its description, its errors and its stack traces"
                .into(),
        ));
    }

    if let Some(report) = Report::parse(text) {
        let question = report_question::to_question(&report, analyzer);
        if !question.terms.is_empty() || !report.traces.is_empty() {
            return Ok((question, Some(report)));
        }
    }
    // Only the start is read, since each term costs a pass over a posting list.
    let question = Question::parse(
        &text[..text.floor_char_boundary(MAX_PLAIN_QUESTION_BYTES)],
        analyzer,
    );
    if question.terms.is_empty() {
        return Err(PluginError::Refused(
            "the question has no words; use `search` to find punctuation".into(),
        ));
    }
    Ok((question, None))
}

/// Returns, for each segment, the undeleted documents at or under one of the `search_paths`.
/// Fails if a path has no documents, unless the path is the whole project.
fn documents_within(
    segments: &mut [OpenSegment],
    search_paths: &[String],
) -> Result<Vec<DocumentSet>, PluginError> {
    let mut documents_by_segment: Vec<DocumentSet> = segments
        .iter()
        .map(|segment| DocumentSet::empty(segment.stored.document_count()))
        .collect();

    for path in search_paths {
        let mut has_documents = false;
        for (segment, documents) in segments.iter_mut().zip(&mut documents_by_segment) {
            let within_path = segment.stored.documents_within(path)?;
            if !within_path.is_empty() {
                has_documents = true;
                documents.add_all(&within_path);
            }
        }
        if !has_documents && !path.is_empty() {
            return Err(PluginError::Refused(paths::not_indexed_message(path)));
        }
    }
    Ok(documents_by_segment)
}

/// Describes each result as a run of one. `Page::finish` hashes the runs into the cursor for the
/// next page, and so can tell later whether the results have changed.
fn cursor_runs(ranked: &[RankedPassage]) -> Vec<ResultRun<'_>> {
    ranked
        .iter()
        .map(|passage| ResultRun {
            document: &passage.document,
            first: passage.index_in_file,
            count: 1,
        })
        .collect()
}

/// Returns a hit for each passage, in the same order. The hit is `None` if the passage's file has
/// changed since it was indexed.
fn build_hits(
    ranked: &[RankedPassage],
    question_terms: &[WeightedTerm],
    outlines: &mut Outlines,
    quoted_files: &mut QuotedFiles,
    analyzer: &mut Analyzer,
) -> Vec<Option<Hit>> {
    // Group the passages by file, so that each file is read once.
    let mut ranks_by_path: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (rank, passage) in ranked.iter().enumerate() {
        let path = passage.document.path.as_str();
        ranks_by_path.entry(path).or_default().push(rank);
    }

    outlines.load(ranks_by_path.keys().map(|path| path.to_string()).collect());

    let mut hits: Vec<Option<Hit>> = Vec::new();
    hits.resize_with(ranked.len(), || None);
    for ranks in ranks_by_path.into_values() {
        let document = &ranked[ranks[0]].document;
        let Some(bytes) = quoted_files.read(document) else {
            continue;
        };
        let symbols = outlines.symbols(&document.path);
        let text = passages::strip_byte_order_mark(&bytes);
        let passage_ranges = passages::split(text);

        for rank in ranks {
            let passage = &ranked[rank];
            let passage_range = passage_ranges[passage.index_in_file].clone();
            let excerpt = Excerpt::new(
                text,
                symbols,
                passage_range,
                passage.clue_line,
                question_terms,
                analyzer,
            );
            hits[rank] = Some(format_hit(passage, excerpt));
        }
    }
    hits
}

/// Formats a result as plain text and as JSON fields.
fn format_hit(passage: &RankedPassage, excerpt: Excerpt) -> Hit {
    let line_range = if excerpt.first_line == excerpt.last_line {
        format!("line {}", excerpt.first_line)
    } else {
        format!("lines {}-{}", excerpt.first_line, excerpt.last_line)
    };
    let mut text = match &excerpt.container {
        Some(name) => format!("[{line_range}, around {name}]"),
        None => format!("[{line_range}]"),
    };

    let mut json_lines = Vec::new();
    for line in &excerpt.lines {
        text += &format!("\n  {}: {}", line.number, line.text);
        json_lines.push(json!({"line": line.number, "text": line.text}));
    }

    let score = round_to_four_decimals(f64::from(passage.score));
    let mut fields = json!({"score": score, "excerpt": json_lines});
    if let Some(name) = excerpt.container {
        fields["container"] = name.into();
    }

    Hit {
        path: passage.document.path.clone(),
        first_line: excerpt.first_line,
        last_line: excerpt.last_line,
        text,
        fields,
    }
}

fn round_to_four_decimals(number: f64) -> f64 {
    (number * 1e4).round() / 1e4
}

/// Reports the searched files whose words are missing from the index, with one gap for each cause.
fn report_gaps(
    answer: &ToolAnswer,
    segments: &mut [OpenSegment],
    searched_documents: &[DocumentSet],
    question_text: &str,
    max_file_bytes: u64,
) -> Result<(), PluginError> {
    for read_status in [
        ReadStatus::Binary,
        ReadStatus::NotUtf8,
        ReadStatus::TooLarge,
        ReadStatus::Unreadable,
    ] {
        // The index has the ASCII words of a file that is not UTF-8, so an ASCII question misses
        // nothing in such a file.
        if read_status == ReadStatus::NotUtf8 && question_text.is_ascii() {
            continue;
        }

        let mut gap_paths = paths_with_status(read_status, segments, searched_documents)?;
        // Nearly every project has images and the like. So a binary file is reported only if its
        // extension is that of source code, or if the search covers no text at all.
        if read_status == ReadStatus::Binary && has_any_text(segments, searched_documents) {
            gap_paths.retain(|path| paths::has_source_extension(path));
        }

        let reason = read_status.describe(max_file_bytes);
        let no_word_to_search_for = None;
        gap::add(
            answer,
            GapKind::NotRead,
            &reason,
            &gap_paths,
            no_word_to_search_for,
        );
    }
    Ok(())
}

/// Returns whether any of the searched documents has a passage.
fn has_any_text(segments: &[OpenSegment], searched_documents: &[DocumentSet]) -> bool {
    for (segment, documents) in segments.iter().zip(searched_documents) {
        for id in documents.iter() {
            if segment.file_info(id).passage_count > 0 {
                return true;
            }
        }
    }
    false
}

/// Returns the sorted paths of the searched documents that have this `read_status`.
fn paths_with_status(
    read_status: ReadStatus,
    segments: &mut [OpenSegment],
    searched_documents: &[DocumentSet],
) -> Result<Vec<String>, PluginError> {
    let mut found_paths = Vec::new();
    for (segment, documents) in segments.iter_mut().zip(searched_documents) {
        for id in 0..segment.stored.document_count() {
            if segment.file_info(id).read_status == read_status && documents.contains(id) {
                found_paths.push(segment.stored.document(id)?.path);
            }
        }
    }
    found_paths.sort();
    Ok(found_paths)
}
