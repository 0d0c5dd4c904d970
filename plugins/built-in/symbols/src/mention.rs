//! Mentions: occurrences of a word that may or may not be a definition or a *use* (a place where
//! code refers to a name, such as a call).
//!
//! The index keeps the words of files that are not parsed, and of strings, comments and code with
//! syntax errors. An answer can then say which files may hold more results, without reading them.

/// Where a mention is, or how it is spelt. The index stores a variant by its position, so a new
/// variant goes last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mention {
    /// In a file that was not parsed. The file's `ParseStatus` says why.
    InUnparsedFile,
    /// In a part of the file that has another language, as a script in a PHP page does.
    InEmbeddedCode,
    /// In a branch of an `#if` that was not parsed.
    InSkippedBranch,
    /// In a branch of an `#if` that was not parsed, in C. The name is stored as a use, but may be a definition.
    UseInSkippedBranch,
    /// Parsed as neither a use nor a definition, but a syntax error may have misled the parser.
    NearError,
    /// Parsed as a use, but a syntax error may have disguised a definition.
    UseNearError,
    /// Parsed as a definition, but a syntax error may have disguised a use.
    DefinitionNearError,
    /// In a string such as `"handler"` or `"app.views:index"`, by which code may look a name up.
    InNameString,
    /// In a string that reads like a sentence.
    InMessage,
    InComment,
    /// A use with a prefix, such as `r#try`. The mention is of `try`, so that a search for `try`
    /// can report the file.
    UseWithPrefix,
    /// Like `UseWithPrefix`, for a definition.
    DefinitionWithPrefix,
    /// A use in a language that ignores case. The word is stored in lower case.
    UseInAnyCase,
}

impl Mention {
    /// Every variant, in the order of declaration.
    const ALL: [Self; 13] = [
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

    /// Reverses `mention as u32`. Returns `None` if no variant has this number.
    pub fn from_number(number: u32) -> Option<Self> {
        Self::ALL.get(number as usize).copied()
    }

    /// Returns whether the mention may be a definition that the `definition` tool has missed.
    /// A mention in a string counts only if `includes_unlikely` is set.
    pub fn may_hide_definition(self, includes_unlikely: bool) -> bool {
        match self {
            // This definition is among the results already.
            Self::DefinitionNearError => false,
            // Neither a comment nor a known use defines anything.
            Self::InComment | Self::UseWithPrefix | Self::UseInAnyCase => false,
            // Code can define a name from a string, but seldom does.
            Self::InNameString | Self::InMessage => includes_unlikely,
            _ => true,
        }
    }

    /// Returns whether the mention may be a use that the `references` tool has missed. A
    /// mention in a message or a comment counts only if `includes_unlikely` is set.
    pub fn may_hide_use(self, includes_unlikely: bool) -> bool {
        match self {
            // These uses are among the results already.
            Self::UseInSkippedBranch | Self::UseNearError => false,
            // A known definition is not a use.
            Self::DefinitionWithPrefix => false,
            // These are reported separately, by `gaps::report_other_spellings`.
            Self::UseInAnyCase => false,
            // Only a few messages and comments are code, such as inline templates and JSDoc's
            // types.
            Self::InMessage | Self::InComment => includes_unlikely,
            _ => true,
        }
    }
}
