//! Occurrences of a word that `def` and `refs` cannot judge. The index keeps them, so that an answer can
//! name the files that may hold more.

/// Where such an occurrence is. The index stores this by its position here.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mention {
    /// The file's `Reading` says why it was not parsed.
    InUnparsedFile,
    /// In a part of the file that has another language, as a script in a PHP page does.
    InEmbeddedCode,
    InSkippedBranch,
    /// In a skipped branch of C or C++, where every name counts as a use.
    UseInSkippedBranch,
    /// The parser made nothing of it, and may have been misled by a syntax error.
    NearError,
    /// The parser took it for a use, but a syntax error may have disguised a definition.
    UseNearError,
    /// The parser took it for a definition, but a syntax error may have disguised a use.
    DefinitionNearError,
    /// In a string such as `"handler"` or `"app.views:index"`, by which code may look a name up.
    InNameString,
    /// In a string that reads like a sentence.
    InMessage,
    InComment,
    /// A use with a prefix, such as `r#try`.
    UseWithPrefix,
    DefinitionWithPrefix,
    /// A use in a language that ignores case. The word is stored in lower case.
    UseInAnyCase,
}

impl Mention {
    pub const ALL: [Self; 13] = [
        Self::InUnparsedFile,
        Self::InEmbeddedCode,
        Self::InSkippedBranch,
        Self::UseInSkippedBranch,
        Self::NearError,
        Self::UseNearError,
        Self::DefinitionNearError,
        Self::InNameString,
        Self::InMessage,
        Self::InComment,
        Self::UseWithPrefix,
        Self::DefinitionWithPrefix,
        Self::UseInAnyCase,
    ];

    /// Whether the occurrence may be a definition that `def` lacks. Code can define a name from a string,
    /// but so seldom that strings matter only if nothing else was found.
    pub fn may_hide_definition(self, is_nothing_found: bool) -> bool {
        match self {
            Self::DefinitionNearError
            | Self::InComment
            | Self::UseWithPrefix
            | Self::UseInAnyCase => false,
            Self::InNameString | Self::InMessage => is_nothing_found,
            _ => true,
        }
    }

    /// Whether the occurrence may be a use that `refs` lacks. Some messages and comments are code, as
    /// inline templates and JSDoc's types are, but so few that they matter only if nothing else was found.
    pub fn may_hide_use(self, is_nothing_found: bool) -> bool {
        match self {
            Self::UseInSkippedBranch
            | Self::UseNearError
            | Self::DefinitionWithPrefix
            | Self::UseInAnyCase => false,
            Self::InMessage | Self::InComment => is_nothing_found,
            _ => true,
        }
    }
}
