//! Reports *gaps*: files that may hold results which a tool's answer lacks. The host formats each
//! gap for the user or agent that asked.

use crate::ToolAnswer;

/// Why the files of a gap may hold more results. These are the kinds that `add-gap` in
/// `provider.wit` accepts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum GapKind {
    /// The index is behind: the files are new or changed, and too much to read during the call.
    Behind,
    /// The files changed while they were being read.
    Changed,
    /// The files were not read, such as for being binary or too large.
    NotRead,
    /// Only parts of the files could be parsed.
    PartlyParsed,
    /// The files are in a language that the plugin does not parse.
    OtherLanguage,
    /// The word that was asked for occurs in a string literal.
    String,
    /// The word that was asked for occurs in a comment.
    Comment,
    /// The files may spell the name in another way, such as `<my-button>` for `MyButton`.
    OtherSpelling,
    /// The files hold prose or data, and not code.
    Prose,
}

/// Adds a gap to `answer`, unless `paths` is empty. `reason` is a few words for the reader, such as
/// "in another language". If `word` is given, it must occur in each of the files, and the host
/// suggests a search for it.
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
