//! Blanks (overwrites with spaces) the preprocessor's lines. The branches of an `#if` stay, one
//! after another, so that each defines its symbols.
//!
//! Two kinds of branch are *skipped*, and so blanked too: an `#if 0` branch, and a branch that
//! would break the syntax. If two branches each hold `void f() {`, the second is skipped.

use super::SimplifiedSource;
use super::tokens::Token;
use language_kit::SymbolKind;

/// An `#if` whose `#endif` has not been reached.
struct OpenConditional {
    /// How many tokens had been kept before the `#if`.
    kept_count_at_start: usize,
    bracket_depth_at_start: isize,
    /// Whether the current branch is blanked.
    is_skipping: bool,
    /// Whether a branch has opened or closed a bracket, or has ended in the middle of a statement.
    /// A later branch would do that a second time, so all later branches are blanked.
    has_unbalanced_branch: bool,
    /// Whether the whole `#if` lies in a blanked branch of an outer `#if`.
    is_in_skipped_branch: bool,
}

/// Tracks the `#if`s of a file, line by line, and collects the code that is kept.
#[derive(Default)]
struct Preprocessor<'a> {
    kept_tokens: Vec<&'a Token<'a>>,
    /// The outermost `#if` comes first.
    open_conditionals: Vec<OpenConditional>,
    /// How many `(` and `{` are open in `kept_tokens`.
    bracket_depth: isize,
}

/// Blanks the directives and the skipped branches, and returns the tokens that are left. Also
/// records in `source` the file's strings, skipped lines, `#define`s and uses (the words that are
/// not keywords).
pub fn blank_directives<'a>(
    tokens: &'a [Token<'a>],
    source: &mut SimplifiedSource,
) -> Vec<&'a Token<'a>> {
    let tokens: Vec<&Token> = tokens.iter().collect();
    let mut preprocessor = Preprocessor::default();
    let lines = tokens.chunk_by(|_previous, token| !token.starts_line);
    for line in lines {
        if line[0].is("#") {
            preprocessor.handle_directive(line, source);
        } else {
            preprocessor.handle_code(line, source);
        }
    }
    preprocessor.kept_tokens
}

impl<'a> Preprocessor<'a> {
    fn is_skipping(&self) -> bool {
        self.open_conditionals
            .last()
            .is_some_and(|conditional| conditional.is_skipping)
    }

    /// Records a line's uses and strings. Then blanks the line if its branch is skipped, and
    /// otherwise keeps its tokens.
    fn handle_code(&mut self, line: &[&'a Token<'a>], source: &mut SimplifiedSource) {
        source.record_uses_and_strings(line);
        if self.is_skipping() {
            source.skipped_lines.push(line[0].start..line_end(line));
            source.blank(line);
            return;
        }

        for token in line {
            match token.text {
                b"{" | b"(" => self.bracket_depth += 1,
                b"}" | b")" => self.bracket_depth -= 1,
                _ => {}
            }
        }
        self.kept_tokens.extend_from_slice(line);
    }

    /// Blanks a line that starts with `#`. Also tracks the `#if`s, and records the line's macro,
    /// uses and strings.
    fn handle_directive(&mut self, line: &[&Token], source: &mut SimplifiedSource) {
        source.blank(line);
        let [_hash, directive, arguments @ ..] = line else {
            return;
        };

        match directive.text {
            b"if" | b"ifdef" | b"ifndef" => self.open_conditional(directive, arguments),
            b"else" | b"elif" | b"elifdef" | b"elifndef" => self.start_next_branch(),
            b"endif" => {
                self.open_conditionals.pop();
            }
            b"define" => add_macro_symbol(line, source),
            // Its argument only has to be recorded as a use, below.
            b"undef" => {}
            b"pragma" => {
                // A pragma may hold a name, as in `#pragma weak name`, so its text counts as a
                // string.
                source.strings.push(directive.end()..line_end(line));
                return;
            }
            // The arguments of any other directive are not code, but a path, a message or the like.
            _ => return,
        }
        source.record_uses_and_strings(arguments);
    }

    fn open_conditional(&mut self, directive: &Token, condition: &[&Token]) {
        let is_if_zero = directive.is("if") && condition.len() == 1 && condition[0].is("0");
        let is_in_skipped_branch = self.is_skipping();
        self.open_conditionals.push(OpenConditional {
            kept_count_at_start: self.kept_tokens.len(),
            bracket_depth_at_start: self.bracket_depth,
            is_skipping: is_in_skipped_branch || is_if_zero,
            has_unbalanced_branch: false,
            is_in_skipped_branch,
        });
    }

    /// Decides whether the branch after an `#else` or an `#elif` is blanked.
    fn start_next_branch(&mut self) {
        let Some(conditional) = self.open_conditionals.last_mut() else {
            // The directive has no `#if`.
            return;
        };

        // A branch may end in `,`, since items of a list can follow one another as statements can.
        let earlier_branches = &self.kept_tokens[conditional.kept_count_at_start..];
        let ends_inside_statement = earlier_branches
            .last()
            .is_some_and(|last| !last.is_any(&[";", "{", "}", ","]));
        let has_unmatched_bracket = self.bracket_depth != conditional.bracket_depth_at_start;
        if ends_inside_statement || has_unmatched_bracket {
            conditional.has_unbalanced_branch = true;
        }
        conditional.is_skipping =
            conditional.has_unbalanced_branch || conditional.is_in_skipped_branch;
    }
}

/// Returns the offset after the last token of a line, which must not be empty.
fn line_end(line: &[&Token]) -> usize {
    line[line.len() - 1].end()
}

/// Adds the symbol for a `#define` line. The symbol's signature is `#define MAX(a, b)` for a macro
/// with parameters, and the whole line for any other macro.
fn add_macro_symbol(line: &[&Token], source: &mut SimplifiedSource) {
    let [hash, _define, name, after_name @ ..] = line else {
        return;
    };
    if !name.is_word() {
        return;
    }

    // A `(` opens parameters only if it touches the name. After a space, it starts the macro's
    // value.
    let has_parameters = after_name
        .first()
        .is_some_and(|next| next.is("(") && next.start == name.end());
    let mut signature_end = line_end(line);
    if has_parameters && let Some(parenthesis) = after_name.iter().find(|token| token.is(")")) {
        signature_end = parenthesis.end();
    }
    let whole_line = hash.start..line_end(line);
    source.add_symbol(SymbolKind::Macro, name, whole_line, signature_end);
}
