//! Blanks (overwrites with spaces) the starts of C++ statements that define no symbol, and that the
//! grammar often cannot parse.

use super::SimplifiedSource;
use super::tokens::{MAX_SEARCHED_TOKENS, Token, closing_angle_bracket};
use super::words::is_all_caps;

/// Blanks what the grammar should not see at the start of `code`, which begins a statement. Returns
/// how many tokens have been dealt with, or `None` for a statement of any other kind.
pub fn simplify_statement_start(code: &[&Token], source: &mut SimplifiedSource) -> Option<usize> {
    let [first, second, ..] = code else {
        return None;
    };
    let starts_cpp_line = source.is_cpp && first.starts_line;
    let length = match first.text {
        b"template" if second.is("<") => {
            // The parameters are no symbols, and are often macros such as `ENABLE_IF(…)`.
            let closing = closing_angle_bracket(code)?;
            source.blank(&code[2..closing]);
            return Some(closing + 1);
        }
        // An explicit instantiation, such as `extern template class List<int>;`.
        b"template" if second.is_word() => simple_statement_length(code)?,
        b"extern" if second.is("template") => simple_statement_length(code)?,
        b"static_assert" | b"_Static_assert" => simple_statement_length(code)?,
        b"using" if second.is_any(&["typename", "enum"]) => simple_statement_length(code)?,
        // `module` and `import` are keywords only at the start of a line, and may also be names.
        b"module" if starts_cpp_line && second.is_any(&[";", ":"]) => {
            simple_statement_length(code)?
        }
        b"import" if starts_cpp_line && !second.is_any(&["(", "*", "&", "::"]) => {
            simple_statement_length(code)?
        }
        b"export" if second.is_any(&["module", "import"]) => simple_statement_length(code)?,
        b"export" if second.is_word() && source.is_cpp => 1,
        // Qt's label.
        b"signals" if second.is(":") && source.is_cpp => 2,
        // A macro in place of `public`. An unnamed bit field has its width on the same line.
        _ if second.is(":") && is_all_caps(first) && code.get(2)?.starts_line => 2,
        _ => return None,
    };
    source.blank(&code[..length]);
    Some(length)
}

/// Returns how many tokens the first statement has, with its `;`. Returns `None` if it has braces.
fn simple_statement_length(code: &[&Token]) -> Option<usize> {
    let end = code
        .iter()
        .take(MAX_SEARCHED_TOKENS)
        .position(|token| token.is_any(&[";", "{", "}"]))?;
    if code[end].is(";") {
        Some(end + 1)
    } else {
        None
    }
}
