//! Skips the tags and the text of JSX, in which quotes, slashes and colons are not code.

/// How far to look for the end of what may be parameters.
const MAX_PARAMETER_BYTES: usize = 2000;

/// A place in a JSX element, which may have other elements inside it.
#[derive(Clone, Copy)]
pub struct JsxState {
    /// How many elements have been opened and not closed.
    open_elements: usize,
    is_in_tag: bool,
}

impl JsxState {
    /// The state after the `<` of the outermost element.
    pub const START: Self = Self {
        open_elements: 1,
        is_in_tag: true,
    };
}

/// Skips to the next code, and returns its offset. If that code is in braces inside the element,
/// also returns the state to continue with after the closing brace.
pub fn skip(text: &[u8], mut offset: usize, mut state: JsxState) -> (usize, Option<JsxState>) {
    while state.open_elements > 0 && offset < text.len() {
        let rest = &text[offset..];
        let mut length = 1;
        match (state.is_in_tag, rest) {
            (_, [b'{', ..]) => return (offset + 1, Some(state)),
            (true, [quote @ (b'"' | b'\''), ..]) => length = length_through(rest, &[*quote]),
            (true, [b'/', b'/', ..]) => length = length_through(rest, b"\n"),
            (true, [b'/', b'*', ..]) => length = length_through(rest, b"*/"),
            (true, [b'/', b'>', ..]) | (false, [b'<', b'/', ..]) => {
                length = length_through(rest, b">");
                state.open_elements -= 1;
                state.is_in_tag = false;
            }
            // The type arguments in `<List<Row> />`.
            (true, [b'<', ..]) => length = length_through(rest, b">"),
            (true, [b'>', ..]) => state.is_in_tag = false,
            (false, [b'<', ..]) => {
                state.open_elements += 1;
                state.is_in_tag = true;
            }
            _ => {}
        }
        offset += length;
    }
    (offset, None)
}

/// Returns the length up to the end of the first `delimiter` after the first byte.
fn length_through(text: &[u8], delimiter: &[u8]) -> usize {
    match memchr::memmem::find(&text[1..], delimiter) {
        Some(position) => 1 + position + delimiter.len(),
        None => text.len(),
    }
}

/// `text` starts at a `(`. Returns true if that opens parameters, as in `<T>(a) => a`, and false if it
/// is the text of a tag, as in `<b>(a)</b>`.
pub fn is_arrow_function(text: &[u8]) -> bool {
    let mut depth = 0;
    for (offset, byte) in text.iter().enumerate().take(MAX_PARAMETER_BYTES) {
        match byte {
            b'(' => depth += 1,
            b')' if depth > 1 => depth -= 1,
            b')' => {
                let rest = text[offset + 1..].trim_ascii_start();
                return rest.starts_with(b"=>") || rest.starts_with(b":");
            }
            _ => {}
        }
    }
    false
}
