//! Changes the spelling of the names that the grammar rejects. Only the parser sees the result, so
//! symbols and uses keep their real names.

use crate::tokens::{Token, is_word};

/// No keyword has this letter.
const PLAIN_LETTER: u8 = b'Z';

/// Returns a copy of `text` in which the grammar accepts the names among `tokens`.
pub fn respell(text: &[u8], tokens: &[Token]) -> Vec<u8> {
    let mut respelled = text.to_vec();
    for (position, token) in tokens.iter().enumerate() {
        let name = &mut respelled[token.range.clone()];
        // `rewrite` may have removed the token.
        if !is_word(token.text) || name != token.text {
            continue;
        }

        // The grammar allows a `$` only at the start of a name, and so rejects `_$id`.
        for byte in &mut name[1..] {
            if *byte == b'$' {
                *byte = PLAIN_LETTER;
            }
        }

        let next = tokens.get(position + 1).map(|next| next.text);
        let is_taken_for_keyword = match token.text {
            // As in `case address(_: String)`.
            b"_" => next == Some(b":"),
            b"prefix" | b"postfix" | b"infix" => matches!(next, Some(b"=" | b"+" | b".")),
            _ => false,
        };
        if is_taken_for_keyword {
            name[0] = PLAIN_LETTER;
        }
    }
    respelled
}
