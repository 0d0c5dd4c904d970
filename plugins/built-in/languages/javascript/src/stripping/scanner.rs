//! Goes through the code token by token, to find where types begin.

use super::jsx::{self, JsxState};
use super::rewriter::{Rewriter, TypeEnd};
use super::{Stripped, declarations};
use crate::script::Dialect;
use crate::tokens::{self, Token, TokenKind};

#[derive(Clone, Copy, Default)]
enum BracketKind {
    /// A block, an object, an array or the whole file.
    #[default]
    Other,
    Parentheses,
    ClassBody,
    TemplateSubstitution,
    JsxExpression(JsxState),
}

/// What is known about the code directly inside a pair of brackets.
#[derive(Default)]
struct Bracket {
    kind: BracketKind,
    /// Whether the bracket opens where a value begins, as an arrow function's parameters do.
    starts_operand: bool,
    /// How many `?` and `case` still wait for their colon.
    expected_colons: usize,
    /// Whether the scanner is between `const`, `let` or `var` and the `=`.
    is_in_variable_head: bool,
    /// Whether the scanner is between `class` and the body.
    is_in_class_head: bool,
}

struct Scanner<'a> {
    dialect: Dialect,
    text: &'a [u8],
    rewriter: Rewriter<'a>,
    offset: usize,
    previous: Token<'a>,
    /// Whether a value comes next, rather than an operator.
    expects_operand: bool,
    bracket: Bracket,
    outer_brackets: Vec<Bracket>,
    /// The `starts_operand` of the bracket that was closed last.
    closed_bracket_starts_operand: bool,
}

pub fn strip_types(dialect: Dialect, text: &[u8]) -> Stripped {
    let mut scanner = Scanner {
        dialect,
        text,
        rewriter: Rewriter::new(text),
        offset: 0,
        previous: Token::default(),
        expects_operand: true,
        bracket: Bracket::default(),
        outer_brackets: Vec::new(),
        closed_bracket_starts_operand: false,
    };
    if text.starts_with(b"#!") {
        scanner.offset = tokens::line_length(text);
    }
    loop {
        let token = tokens::code_token_at(text, scanner.offset);
        if token.kind == TokenKind::Boundary {
            return scanner.rewriter.stripped;
        }
        scanner.visit(token);
        scanner.previous = token;
    }
}

impl Scanner<'_> {
    fn visit(&mut self, token: Token) {
        let starts_operand = self.expects_operand;
        self.offset = token.end;
        self.expects_operand = token.precedes_operand();
        match token.text {
            b"(" => {
                let may_be_arrow = starts_operand || self.previous.is("async");
                self.open(BracketKind::Parentheses, may_be_arrow);
            }
            b"{" if self.bracket.is_in_class_head => {
                self.bracket.is_in_class_head = false;
                self.open(BracketKind::ClassBody, false);
            }
            b"{" | b"[" => self.open(BracketKind::Other, false),
            b")" | b"]" | b"}" => self.close(),
            b"`" => self.skip_template_text(),
            b"/" if starts_operand => {
                self.offset = tokens::regular_expression_at(self.text, token.start).end;
                self.expects_operand = false;
            }
            // After an operand, `!` asserts that it is not null.
            b"!" => self.expects_operand = starts_operand,
            b"?" if !self.next_token().is_one_of(": , ) = ;") => self.bracket.expected_colons += 1,
            b":" => self.visit_colon(token),
            b"<" => self.visit_angle_bracket(token, starts_operand),
            b"=" => self.bracket.is_in_variable_head = false,
            b";" => {
                self.bracket.is_in_variable_head = false;
                self.bracket.expected_colons = 0;
            }
            // Flow marks a field as read-only or write-only with a sign.
            b"+" | b"-" if self.is_at_class_member() => self.rewriter.overwrite(token, ""),
            _ if token.kind != TokenKind::Word => {}
            _ if self.previous.is_one_of(". ?. #") => self.expects_operand = false,
            _ => self.visit_word(token, starts_operand),
        }
    }

    fn next_token(&self) -> Token<'_> {
        tokens::code_token_at(self.text, self.offset)
    }

    fn is_at_class_member(&self) -> bool {
        matches!(self.bracket.kind, BracketKind::ClassBody)
            && self.previous.is_one_of("{ } ; : declare static")
    }

    fn open(&mut self, kind: BracketKind, starts_operand: bool) {
        let inner = Bracket {
            kind,
            starts_operand,
            ..Bracket::default()
        };
        let outer = std::mem::replace(&mut self.bracket, inner);
        self.outer_brackets.push(outer);
    }

    fn close(&mut self) {
        let outer = self.outer_brackets.pop().unwrap_or_default();
        let closed = std::mem::replace(&mut self.bracket, outer);
        self.closed_bracket_starts_operand = closed.starts_operand;
        match closed.kind {
            BracketKind::TemplateSubstitution => self.skip_template_text(),
            BracketKind::JsxExpression(state) => self.skip_jsx(state),
            _ => {}
        }
    }

    fn skip_template_text(&mut self) {
        let part = tokens::template_text_at(self.text, self.offset);
        self.offset = part.next_offset;
        self.expects_operand = part.opens_substitution;
        if part.opens_substitution {
            self.open(BracketKind::TemplateSubstitution, false);
        }
    }

    fn skip_jsx(&mut self, state: JsxState) {
        let (offset, state_after_expression) = jsx::skip(self.text, self.offset, state);
        self.offset = offset;
        self.expects_operand = state_after_expression.is_some();
        if let Some(state) = state_after_expression {
            self.open(BracketKind::JsxExpression(state), false);
        }
    }

    fn visit_colon(&mut self, colon: Token) {
        if self.bracket.expected_colons > 0 {
            self.bracket.expected_colons -= 1;
            return;
        }
        let is_in_parentheses = matches!(self.bracket.kind, BracketKind::Parentheses);
        // The grammar allows no type in `for (const row: Row of rows)`.
        if is_in_parentheses && self.bracket.is_in_variable_head {
            self.bracket.is_in_variable_head = false;
            self.offset = self
                .rewriter
                .strip_annotation(colon.start)
                .unwrap_or(colon.end);
            return;
        }

        let is_return_type = self.previous.is(")");
        let has_only_annotations =
            is_in_parentheses || matches!(self.bracket.kind, BracketKind::ClassBody);
        if is_return_type && self.closed_bracket_starts_operand {
            self.strip_type(TypeEnd::BeforeArrow);
        } else if is_return_type || has_only_annotations || self.bracket.is_in_variable_head {
            self.strip_type(TypeEnd::Anywhere);
        }
    }

    fn strip_type(&mut self, type_end: TypeEnd) {
        if let Some(end) = self.rewriter.strip_type(self.offset, type_end) {
            self.offset = end;
            self.expects_operand = false;
        }
    }

    /// Handles a `<`, which begins type parameters, type arguments or JSX, or is an operator.
    fn visit_angle_bracket(&mut self, token: Token, starts_operand: bool) {
        let may_be_jsx = starts_operand && self.dialect != Dialect::TypeScript;
        let is_in_class_head = self.bracket.is_in_class_head;
        let fits_before = |next: Token| {
            if may_be_jsx {
                return next.is("(") && jsx::is_arrow_function(&self.text[next.start..]);
            }
            is_in_class_head || starts_operand || next.is_one_of("( ` ) ; ,")
        };
        if let Some(end) = self.rewriter.strip_type_list(token.start, fits_before) {
            self.offset = end;
            self.expects_operand = starts_operand || self.previous.is("async");
        } else if self.text[token.start..].starts_with(b"<<") {
            self.offset += 1;
        } else if may_be_jsx {
            self.skip_jsx(JsxState::START);
        }
    }

    fn visit_word(&mut self, word: Token, starts_operand: bool) {
        let next = tokens::code_token_at(self.text, word.end);
        let may_be_statement = matches!(self.bracket.kind, BracketKind::Other);
        if may_be_statement
            && word.is_one_of(declarations::FIRST_WORDS)
            && !self.previous.is("import")
            && let Some(end) = self.rewriter.strip_declaration(word.start, self.dialect)
        {
            self.offset = end;
            self.expects_operand = true;
            return;
        }

        match word.text {
            b"as" | b"satisfies" if !starts_operand && !next.is_one_of("( <") => {
                self.strip_type(TypeEnd::Anywhere);
            }
            b"case" if may_be_statement && !next.is(":") => self.bracket.expected_colons += 1,
            b"class" if next.kind == TokenKind::Word || next.is_one_of("{ <") => {
                self.bracket.is_in_class_head = true;
            }
            b"const" | b"let" | b"var" if !next.is_one_of(": ( , } ;") => {
                self.bracket.is_in_variable_head = !self.previous.is("as");
            }
            b"renders" if self.previous.is(")") && self.dialect == Dialect::JavaScript => {
                if let Some(end) = self.rewriter.strip_renders_clause(word.start) {
                    self.offset = end;
                }
            }
            _ => self
                .rewriter
                .replace_unknown_word(self.previous, word, next),
        }
    }
}
