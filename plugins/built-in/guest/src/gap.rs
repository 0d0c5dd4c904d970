//! Tells the host which files an answer could not examine. The host formats the gap for each reader.

use crate::ToolAnswer;

/// The kinds that `add-gap` in the WIT lists.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum GapKind {
    Behind,
    Changed,
    NotRead,
    PartlyParsed,
    OtherLanguage,
    String,
    Comment,
    OtherSpelling,
    Prose,
}

/// Adds a gap to `answer`, unless `paths` is empty. `word`, if given, must occur in each of those files.
pub fn add(answer: &ToolAnswer, kind: GapKind, reason: &str, paths: &[String], word: Option<&str>) {
    if paths.is_empty() {
        return;
    }
    let kind = match kind {
        GapKind::Behind => "behind",
        GapKind::Changed => "changed",
        GapKind::NotRead => "not-read",
        GapKind::PartlyParsed => "partly-parsed",
        GapKind::OtherLanguage => "other-language",
        GapKind::String => "string",
        GapKind::Comment => "comment",
        GapKind::OtherSpelling => "other-spelling",
        GapKind::Prose => "prose",
    };
    answer.add_gap(kind, reason, paths, word);
}
