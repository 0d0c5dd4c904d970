//! `Walker`: the state of one pass over a list of tokens, and the loop of that pass.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use language_kit::{Binding, Links, Role, Value};

use super::FileContext;
use super::brackets::{Bracket, BracketKind};
use super::code::Code;
use super::expressions::Operand;
use crate::c_text::tokens::Token;

pub struct Walker<'a> {
    pub code: Code<'a>,
    pub context: &'a FileContext,
    pub links: &'a mut Links,
    /// The macro's parameters, if the tokens are the body of a macro.
    pub macro_parameters: Option<BTreeSet<&'a [u8]>>,
    /// The names of the parameters of all templates so far.
    pub template_parameters: BTreeSet<&'a [u8]>,
    /// For each name, the scope of its latest binding.
    pub latest_scopes: BTreeMap<&'a [u8], Range<usize>>,
    /// The innermost open bracket. At first, this stands for the whole list of tokens.
    pub bracket: Bracket,
    pub outer_brackets: Vec<Bracket>,
    /// What looking ahead has found out about the brackets that open at these positions.
    pub expected_brackets: BTreeMap<usize, BracketKind>,
    /// The roles and receivers that looking ahead has found for the names at these positions.
    pub expected_names: BTreeMap<usize, (Role, Value)>,
    /// The positions of the `->` that stand before a return type.
    pub return_arrows: BTreeSet<usize>,
    /// For each position, the operand that ends there.
    pub operands: Vec<Option<Operand>>,
}

impl<'a> Walker<'a> {
    pub fn new(
        tokens: &'a [&'a Token<'a>],
        context: &'a FileContext,
        macro_parameters: Option<BTreeSet<&'a [u8]>>,
        links: &'a mut Links,
    ) -> Self {
        let code = Code::new(tokens, context.is_cpp);
        let kind = if macro_parameters.is_some() {
            BracketKind::Block
        } else {
            BracketKind::Namespace
        };
        Self {
            bracket: Bracket::new(kind, 0, tokens.len()),
            code,
            context,
            links,
            macro_parameters,
            template_parameters: BTreeSet::new(),
            latest_scopes: BTreeMap::new(),
            outer_brackets: Vec::new(),
            expected_brackets: BTreeMap::new(),
            expected_names: BTreeMap::new(),
            return_arrows: BTreeSet::new(),
            operands: vec![None; tokens.len()],
        }
    }

    pub fn walk(&mut self) {
        for position in 0..self.code.tokens.len() {
            if position == self.bracket.closing {
                self.close_bracket();
                continue;
            }
            if self.may_start_declaration(position) {
                self.read_declaration(position);
            }
            if self.code.is_name(position) {
                self.link_name(position);
                continue;
            }
            match self.code.text(position) {
                b"(" | b"[" | b"{" => self.open_bracket(position),
                b"," if position >= self.bracket.read_until => self.read_next_declarator(position),
                b";" => self.end_declaration(position),
                b"class" | b"enum" | b"struct" | b"union" => self.read_type_head(position),
                b"namespace" => self.read_namespace(position),
                b"template" => self.read_template_parameters(position),
                b"using" => self.read_using(position),
                b"operator" => self.read_operator(position),
                [b'0'..=b'9', ..] => self.set_operand(position, position, Value::External),
                b"this" => self.set_operand(position, position, Value::OwnType),
                _ => {}
            }
        }
    }

    pub fn value_of_name(&self, name: usize) -> Value {
        Value::Of(self.code.tokens[name].start)
    }

    pub fn is_symbol(&self, name: usize) -> bool {
        self.code.is_name(name) && self.context.is_symbol(self.code.tokens[name])
    }

    /// Gives a name ahead its role. Its receiver will follow from the tokens before it.
    pub fn expect_role(&mut self, name: usize, role: Role) {
        self.expected_names
            .entry(name)
            .or_insert((role, Value::Nothing));
    }

    /// Adds a variable that can be used from its name to the token at `scope_end`.
    pub fn bind(&mut self, name: usize, scope_end: usize, value: Value) {
        let token = self.code.tokens[name];
        let mut scope = token.start..self.code.end_offset(scope_end.max(name));
        // Two branches of an `#if` may declare one variable, which then has either type.
        if let Some(earlier) = self.latest_scopes.get(token.text)
            && earlier.end == scope.end
        {
            scope = earlier.clone();
        }
        self.latest_scopes.insert(token.text, scope.clone());
        self.expect_role(name, Role::Write);
        self.links.bindings.push(Binding {
            name: token.range(),
            scope,
            value,
        });
    }
}
