//! Works out which files may hold results that an answer lacks.

use std::collections::BTreeMap;

use on_demand::gap::{self, GapKind};
use segments::Fault;

use super::Inquiry;
use crate::index::{ANY_ACCENTED_NAME, ANY_NAME, File, Reading};
use crate::mention::Mention;
use crate::spellings;
use crate::words::word_of;

/// Paths, grouped by the kind and the reason of their gap.
#[derive(Default)]
struct Gaps(BTreeMap<(GapKind, String), Vec<String>>);

impl Gaps {
    fn add(&mut self, kind: GapKind, reason: &str, file: &File) {
        self.0
            .entry((kind, reason.into()))
            .or_default()
            .push(file.document.path.clone());
    }

    /// Adds a file whose `Reading` says why it is a gap.
    fn add_by_reading(&mut self, file: &File, inquiry: &Inquiry) {
        let reading = file.digest.reading;
        let kind = match reading {
            Reading::Parsed => return,
            Reading::ParsedInPart | Reading::WithSkippedBranch => GapKind::PartlyParsed,
            Reading::OtherLanguage | Reading::WithEmbeddedCode => GapKind::OtherLanguage,
            Reading::ProseOrData => GapKind::Prose,
            Reading::NoText
            | Reading::TooLarge
            | Reading::TooHard
            | Reading::Binary
            | Reading::Unreadable => GapKind::NotRead,
        };
        self.add(kind, &reading.describe(inquiry.max_file_bytes), file);
    }

    fn report(self, inquiry: &Inquiry, word: Option<&str>) {
        for ((kind, reason), paths) in self.0 {
            gap::add(inquiry.answer, kind, &reason, &paths, word);
        }
    }
}

/// Reports the gaps of `def` or `refs`. `matters` says which mentions of the name may hide a result.
pub fn report_for_name(
    inquiry: &mut Inquiry,
    name: &str,
    matters: impl Fn(Mention) -> bool,
) -> Result<(), Fault> {
    let Some(word) = word_of(name) else {
        // The index has only words, so any file that was not parsed may hold a name such as `$`.
        let files = inquiry.files_asked_for()?;
        report_for_files(inquiry, &files, false);
        return Ok(());
    };

    let mut with_word = Gaps::default();
    for (file, mention) in inquiry.index.mentions(word, matters)? {
        if !inquiry.is_wanted(&file) {
            continue;
        }
        match mention {
            Mention::InUnparsedFile => with_word.add_by_reading(&file, inquiry),
            Mention::InEmbeddedCode => with_word.add(
                GapKind::OtherLanguage,
                "in a part in another language",
                &file,
            ),
            Mention::InSkippedBranch | Mention::UseInSkippedBranch => {
                with_word.add(
                    GapKind::PartlyParsed,
                    "in a branch of #if that was not parsed",
                    &file,
                );
            }
            Mention::NearError | Mention::UseNearError | Mention::DefinitionNearError => {
                with_word.add(
                    GapKind::PartlyParsed,
                    "parsed only in part, for syntax errors or macros",
                    &file,
                );
            }
            Mention::InNameString | Mention::InMessage => {
                with_word.add(GapKind::String, "in a string", &file)
            }
            Mention::InComment => with_word.add(GapKind::Comment, "in a comment", &file),
            Mention::UseWithPrefix | Mention::DefinitionWithPrefix | Mention::UseInAnyCase => {
                with_word.add(GapKind::OtherSpelling, "with r# or @ before it", &file);
            }
        }
    }
    with_word.report(inquiry, Some(word));

    let mut with_unknown_words = Gaps::default();
    for (file, _) in inquiry.index.uses(ANY_NAME)? {
        if inquiry.is_wanted(&file) {
            with_unknown_words.add_by_reading(&file, inquiry);
        }
    }
    if !name.is_ascii() {
        for (file, _) in inquiry.index.uses(ANY_ACCENTED_NAME)? {
            if inquiry.is_wanted(&file) {
                with_unknown_words.add(GapKind::NotRead, "not saved as UTF-8", &file);
            }
        }
    }
    with_unknown_words.report(inquiry, None);
    Ok(())
}

/// Reports the files that may use the name under another spelling.
pub fn report_other_spellings(
    inquiry: &mut Inquiry,
    name: &str,
    is_nothing_found: bool,
) -> Result<(), Fault> {
    let reason = format!("which may mean {name}");
    let is_unparsed = |mention| mention == Mention::InUnparsedFile;
    if let Some(tag) = spellings::as_tag(name) {
        let mut gaps = Gaps::default();
        for (file, _) in inquiry.index.mentions(&tag, is_unparsed)? {
            if inquiry.is_wanted(&file) && file.digest.reading != Reading::ProseOrData {
                gaps.add(GapKind::OtherSpelling, &reason, &file);
            }
        }
        gaps.report(inquiry, Some(&tag));
    }
    if let Some(property) = spellings::as_property(name) {
        let mut gaps = Gaps::default();
        for (file, _) in inquiry.index.mentions(&property, is_unparsed)? {
            if inquiry.is_wanted(&file) && spellings::has_properties(&file.document.path) {
                gaps.add(GapKind::OtherSpelling, &reason, &file);
            }
        }
        gaps.report(inquiry, Some(&property));
    }
    // Code seldom varies the case, while a method `user` beside a class `User` is common.
    if is_nothing_found {
        let mut gaps = Gaps::default();
        let is_in_any_case = |mention| mention == Mention::UseInAnyCase;
        for (file, _) in inquiry
            .index
            .mentions(&name.to_ascii_lowercase(), is_in_any_case)?
        {
            if inquiry.is_wanted(&file) {
                gaps.add(
                    GapKind::OtherSpelling,
                    "the name is there in another case, which PHP ignores",
                    &file,
                );
            }
        }
        gaps.report(inquiry, None);
    }
    Ok(())
}

/// Reports those of the `files` that were not wholly parsed. Nearly every folder has files that hold no
/// code, so those are left out unless `includes_non_code` is set.
pub fn report_for_files(inquiry: &Inquiry, files: &[File], includes_non_code: bool) {
    let mut gaps = Gaps::default();
    for file in files {
        let is_code = !matches!(file.digest.reading, Reading::ProseOrData | Reading::NoText);
        if is_code || includes_non_code {
            gaps.add_by_reading(file, inquiry);
        }
    }
    gaps.report(inquiry, None);
}
