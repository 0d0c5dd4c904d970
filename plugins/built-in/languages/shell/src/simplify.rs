//! Writes the text that the grammar parses. It has the script's keywords and operators, a run of
//! letters for each word, and the script's offsets.

use crate::lexer::{CLOSING_KEYWORDS, Token, TokenKind, ends_command_list, is_one_of};

/// Stands for each byte of a word.
const FILLER: u8 = b'x';
/// See `shorten_pipelines`.
const MAX_PIPES: usize = 1000;

pub fn simplify(text: &[u8], tokens: &[Token]) -> Vec<u8> {
    let mut simple = vec![b' '; text.len()];
    for (position, token) in tokens.iter().enumerate() {
        let range = token.range.clone();
        let token_text = &text[range.clone()];
        match token.kind {
            // The grammar allows these only before some commands, and they change no structure.
            TokenKind::Keyword if matches!(token_text, b"!" | b"time") => {}
            TokenKind::Redirection {
                starts_command: false,
            } => {}
            TokenKind::Redirection {
                starts_command: true,
            } => {
                simple[range].fill(FILLER);
                simple[token.range.start] = b'>';
            }
            // zsh's `{ … } always { … }` becomes two blocks.
            TokenKind::Keyword if token_text == b"always" => simple[range.start] = b';',
            // The grammar would take `a=1 b=2` and the next line for one command.
            TokenKind::Operator
                if token_text == b"\n" && follows_assignment(&tokens[..position]) =>
            {
                simple[range.start] = b';';
            }
            TokenKind::Operator => simple[range].copy_from_slice(token_text),
            TokenKind::Keyword => {
                simple[range].copy_from_slice(token_text);
                adjust_before_keyword(&mut simple, text, &tokens[..position], token);
            }
            TokenKind::Assignment(equals_sign) => {
                simple[range].fill(FILLER);
                simple[equals_sign] = b'=';
            }
            TokenKind::Word | TokenKind::Condition => simple[range].fill(FILLER),
        }
    }
    shorten_pipelines(&mut simple, text, tokens);
    remove_anonymous_function_heads(&mut simple, text, tokens);
    simple
}

/// Makes one word of `word | word`, and writes `;` for any other `|` after the first `MAX_PIPES`.
/// The grammar's time grows with the square of a pipeline's length.
fn shorten_pipelines(simple: &mut [u8], text: &[u8], tokens: &[Token]) {
    let mut pipe_count = 0;
    for window in tokens.windows(3) {
        let [before, pipe, after] = window else {
            continue;
        };
        let is_pipe = |token: &Token| &text[token.range.clone()] == b"|";
        if !is_pipe(pipe) || is_pipe(before) || is_pipe(after) {
            continue;
        }
        if before.kind == TokenKind::Word && after.kind == TokenKind::Word {
            simple[before.range.end..after.range.start].fill(FILLER);
        } else if pipe_count < MAX_PIPES {
            pipe_count += 1;
        } else {
            simple[pipe.range.start] = b';';
        }
    }
}

/// Makes a plain block of zsh's function without a name, `() { … }`.
fn remove_anonymous_function_heads(simple: &mut [u8], text: &[u8], tokens: &[Token]) {
    for (position, window) in tokens.windows(2).enumerate() {
        let parentheses = window[0].range.start..window[1].range.end;
        let has_name = tokens[..position]
            .last()
            .is_some_and(|name| name.kind == TokenKind::Word);
        if &text[parentheses.clone()] == b"()" && !has_name {
            simple[parentheses].fill(b' ');
        }
    }
}

/// Returns whether the last of the tokens, apart from redirections, is an assignment.
fn follows_assignment(earlier: &[Token]) -> bool {
    earlier
        .iter()
        .rfind(|token| !matches!(token.kind, TokenKind::Redirection { .. }))
        .is_some_and(|token| matches!(token.kind, TokenKind::Assignment(_)))
}

/// Returns whether the last of the tokens ends a command such as `( … )` or `if … fi`.
fn follows_compound_command(text: &[u8], earlier: &[Token]) -> bool {
    let Some(previous) = earlier.last() else {
        return false;
    };
    let previous_text = &text[previous.range.clone()];
    previous.kind == TokenKind::Condition
        || previous_text == b")"
        || is_one_of(&CLOSING_KEYWORDS, previous_text)
}

/// Rewrites the text before a keyword, where the grammar would not accept it.
fn adjust_before_keyword(simple: &mut [u8], text: &[u8], earlier: &[Token], keyword: &Token) {
    let start = keyword.range.start;
    let keyword_text = &text[keyword.range.clone()];

    // The Bats test `@test "description" {` becomes the function `xxx(){`.
    if let [.., first, _] = earlier
        && keyword_text == b"{"
        && &text[first.range.clone()] == b"@test"
    {
        simple[first.range.start..start].fill(FILLER);
        simple[start - 2..start].copy_from_slice(b"()");
    }

    // The shell needs no `;` in `for name do`, `[[ … ]] then` or `fi done`, but the grammar does.
    let follows_word = earlier
        .last()
        .is_some_and(|previous| previous.kind == TokenKind::Word);
    if ends_command_list(keyword_text)
        && (follows_word || follows_compound_command(text, earlier))
        && simple[start - 1] == b' '
    {
        simple[start - 1] = b';';
    }
}
