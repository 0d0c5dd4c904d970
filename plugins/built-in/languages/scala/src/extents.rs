//! Corrects where symbols end. The grammar puts the comments after an indented body into that
//! body, although they are about the next definition.

use language_kit::Facts;

/// Makes each symbol end with its last token.
pub fn remove_trailing_comments(facts: &mut Facts, text: &[u8]) {
    let mut endings: Vec<CommentEnding> = Vec::new();
    for comment in &facts.regions.comments {
        let mut code_end = text[..comment.start].trim_ascii_end().len();
        if let Some(previous) = endings.last()
            && previous.comment_end == code_end
        {
            code_end = previous.code_end;
        }
        endings.push(CommentEnding {
            comment_end: text[..comment.end].trim_ascii_end().len(),
            code_end,
        });
    }

    for symbol in &mut facts.symbols {
        let found = endings.binary_search_by_key(&symbol.whole.end, |ending| ending.comment_end);
        if let Ok(position) = found {
            symbol.whole.end = endings[position].code_end.max(symbol.name_range.end);
            symbol.signature.end = symbol.signature.end.min(symbol.whole.end);
        }
    }
}

struct CommentEnding {
    comment_end: usize,
    /// The end of the last token before the comment.
    code_end: usize,
}
