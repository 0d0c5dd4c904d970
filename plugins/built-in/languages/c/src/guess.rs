//! Decides whether an `.inc` or `.def` file is C or C++. PHP, assembler, Pascal, Makefiles and
//! Windows module definitions have these extensions too.

use crate::c_text::tokens::{Token, tokenize};

/// How much of a file's start is looked at.
const MAX_SAMPLE_BYTES: usize = 32 * 1024;
/// C may have one line that looks foreign for this many lines that look like C.
const C_LINES_PER_FOREIGN_LINE: usize = 10;

const DIRECTIVES: [&str; 12] = [
    "define", "elif", "else", "endif", "error", "if", "ifdef", "ifndef", "include", "line",
    "pragma", "undef",
];

/// The words that begin a line in Pascal, Makefiles, assembler or module definitions, in any case.
const FOREIGN_WORDS: [&str; 14] = [
    "begin",
    "end",
    "endif",
    "endm",
    "exports",
    "function",
    "ifdef",
    "ifeq",
    "ifndef",
    "ifneq",
    "library",
    "procedure",
    "uses",
    "var",
];

enum LineStyle {
    C,
    Foreign,
    Unclear,
}

/// Returns whether at least half of the lines look like C, and hardly any like another language.
pub fn looks_like_c(text: &[u8]) -> bool {
    let sample = &text[..text.len().min(MAX_SAMPLE_BYTES)];
    let all_tokens = tokenize(sample);
    // As in `<?php`, or a page's HTML.
    if all_tokens.first().is_some_and(|first| first.is("<")) {
        return false;
    }

    let mut c_count = 0;
    let mut foreign_count = 0;
    let mut unclear_count = 0;
    // The arguments of a call count as part of its first line.
    let mut open_parentheses: usize = 0;
    let lines = all_tokens.chunk_by(|previous, token| {
        match previous.text {
            b"(" => open_parentheses += 1,
            b")" => open_parentheses = open_parentheses.saturating_sub(1),
            _ => {}
        }
        open_parentheses > 0 || !token.starts_line
    });
    for line in lines {
        match line_style(line) {
            LineStyle::C => c_count += 1,
            LineStyle::Foreign => foreign_count += 1,
            LineStyle::Unclear => unclear_count += 1,
        }
    }
    c_count > foreign_count * C_LINES_PER_FOREIGN_LINE && c_count >= unclear_count
}

/// Judges a line, which must not be empty.
fn line_style(line: &[Token]) -> LineStyle {
    if let [hash, after_hash @ ..] = line
        && hash.is("#")
    {
        // Any other `#` starts a comment, as in a Makefile.
        return match after_hash.first() {
            Some(word) if word.is_any(&DIRECTIVES) => LineStyle::C,
            _ => LineStyle::Foreign,
        };
    }
    if is_foreign(line) {
        return LineStyle::Foreign;
    }

    let last = &line[line.len() - 1];
    let has_parentheses = line.iter().any(|token| token.is("("));
    // A table of X-macros has a call on each line, and often no `;`.
    let ends_with_call = has_parentheses && last.is(")");
    if ends_with_call || line[0].is_string() || last.is_any(&[";", ",", "{", "}"]) {
        LineStyle::C
    } else {
        LineStyle::Unclear
    }
}

fn is_foreign(line: &[Token]) -> bool {
    let first = &line[0];
    let starts_with_foreign_word = FOREIGN_WORDS
        .iter()
        .any(|word| first.text.eq_ignore_ascii_case(word.as_bytes()));
    let starts_foreign_line = match line {
        // As in the X-macro `FUNCTION(open)`.
        [_, next, ..] if next.is("(") && next.start == first.end() => false,
        // Assembler's `.macro`, but not the initializer `.size = 1,` or the call `.open()`.
        [dot, _, rest @ ..] if dot.is(".") => !rest
            .first()
            .is_some_and(|next| next.is_any(&["=", "(", ".", "["])),
        // Pascal's `Size: Integer;` and `Size = 1;` after a `const`.
        [_, colon, type_name, end] if colon.is(":") && type_name.is_word() && end.is(";") => true,
        [only] if only.is_any(&["const", "type"]) => true,
        // A comment or a directive of an assembler.
        [_, _, ..] if first.is_any(&[";", "%", "@"]) => true,
        _ => starts_with_foreign_word,
    };

    // A variable of PHP or make, a directive of Pascal, or a `:=`.
    let has_dollar = line.iter().any(|token| token.text.starts_with(b"$"));
    let has_assignment = line
        .windows(2)
        .any(|pair| pair[0].is(":") && pair[1].is("="));
    starts_foreign_line || has_dollar || has_assignment
}

#[cfg(test)]
mod tests {
    use language_kit::{ParseError, Source};

    fn is_accepted(text: &str) -> bool {
        let source = Source {
            path: "table.inc",
            text: text.as_bytes(),
            is_guess: true,
            wants_links: true,
        };
        !matches!(crate::parse_c(&source), Err(ParseError::OtherLanguage))
    }

    #[test]
    fn accepts_c_and_cpp() {
        let texts = [
            "/* Opcodes. */\nOP(add, 2)\nOP(negate,\n   1)\nFUNCTION(open)\n",
            "#ifndef COLOUR\n#define COLOUR(name)\n#endif\nCOLOUR(red)\n#undef COLOUR\n",
            "{ \"one\", 1 },\n{\n  .name = \"two\",\n},\n",
            "0x47, 0x49,\n0x46\n",
            "static int\ntwice(int x)\n{\n  return 2 * x;\n}\n",
            "template <class T>\nclass Box {\n public:\n  T item;\n};\n",
        ];
        for text in texts {
            assert!(is_accepted(text), "{text}");
        }
    }

    #[test]
    fn refuses_other_languages() {
        let texts = [
            "",
            "Some prose about nothing\nin particular.\n",
            "<?php\nrequire('a.php');\ndefine('B', 1);\nsetup();\n",
            "<h1>Title</h1>\n<?php greet(); ?>\n",
            "; Registers\nPORT equ 0x60\n%macro save 0\n  push ax\n%endmacro\n",
            "#include \"regs.h\"\n#define N 4\n.macro save\n  mov r0, r1\n.endm\n",
            "procedure Greet;\nbegin\n  WriteLn('hi');\nend;\n",
            "{$IFDEF FPC}\n{$MODE DELPHI}\n{$ENDIF}\n",
            "const\n  Width = 80;\n  Height = 25;\n",
            "# Flags\nCFLAGS += -Wall\nifeq ($(OS),Linux)\nLIBS := -lm\nendif\n",
            "SOURCES = $(wildcard a.c)\n",
            "LIBRARY shop\nEXPORTS\n  open_till @1\n  close_till\n",
        ];
        for text in texts {
            assert!(!is_accepted(text), "{text}");
        }
    }
}
