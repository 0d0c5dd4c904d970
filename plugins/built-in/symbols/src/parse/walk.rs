//! Goes through a syntax tree once, and asks the language's rules about each node. The rules are code
//! and not tree-sitter queries, since those would be compiled anew in each job, at up to 125 ms a language.

use std::ops::Range;

use tree_sitter::{Node, Tree};

use super::languages::Grammar;
use super::mentions::Parts;
use crate::symbol::{Kind, Symbol};

const MAX_NAME_BYTES: usize = 500;
const MAX_COMPARED_MEMBERS: usize = 500;
/// How many levels of macros in macros are parsed. Each level reads its text again.
const MAX_PARSES: u8 = 4;

/// Text that is yet to be parsed: the whole file, or the body of a macro call that holds definitions.
pub struct Pending {
    pub range: Range<usize>,
    parent: Option<u32>,
    /// How often this text has been parsed already.
    parses: u8,
}

impl Pending {
    pub fn whole(text: &[u8]) -> Self {
        Self {
            range: 0..text.len(),
            parent: None,
            parses: 0,
        }
    }
}

/// What holds for everything below one node.
#[derive(Clone, Copy)]
struct Scope {
    /// How many ancestors that node has.
    depth: usize,
    symbol: Option<u32>,
    /// Variables here are a function's own, and so are no symbols.
    is_local: bool,
}

/// A definition, as a rule states it.
pub struct Definition<'tree> {
    pub kind: Kind,
    pub name: Range<usize>,
    pub whole: Node<'tree>,
    /// The signature ends where this begins.
    pub body: Option<Node<'tree>>,
    pub owners: Vec<String>,
    pub is_declaration: bool,
    /// Whether what is defined below its node belongs to it.
    pub is_container: bool,
}

impl<'tree> Definition<'tree> {
    pub fn new(kind: Kind, name: Node, whole: Node<'tree>) -> Self {
        let body = whole.child_by_field_name("body");
        Self {
            kind,
            name: name.byte_range(),
            whole,
            body,
            owners: Vec::new(),
            is_declaration: false,
            is_container: true,
        }
    }

    /// The definition that a node with a `name` field makes.
    pub fn named(kind: Kind, node: Node<'tree>) -> Option<Self> {
        Some(Self::new(kind, node.child_by_field_name("name")?, node))
    }

    /// Makes it a declaration unless it has a body.
    pub fn needing_body(self) -> Self {
        Self {
            is_declaration: self.body.is_none(),
            ..self
        }
    }
}

/// The node that a rule is asked about.
#[derive(Clone, Copy)]
pub struct Place<'a, 'tree> {
    pub node: Node<'tree>,
    pub kind: &'a str,
    ancestors: &'a [Node<'tree>],
}

impl<'tree> Place<'_, 'tree> {
    /// The place of the parent, if that is of one of these kinds.
    pub fn inside(self, kinds: &[&str]) -> Option<Self> {
        let (&node, ancestors) = self.ancestors.split_last()?;
        kinds.contains(&node.kind()).then_some(Self {
            node,
            kind: node.kind(),
            ancestors,
        })
    }

    /// The place of the parent if that is of one of these kinds, and otherwise this one.
    pub fn widened(self, kinds: &[&str]) -> Self {
        self.inside(kinds).unwrap_or(self)
    }

    pub fn field(self, name: &str) -> Option<Node<'tree>> {
        self.node.child_by_field_name(name)
    }

    pub fn fields(self, name: &str) -> Vec<Node<'tree>> {
        self.node
            .children_by_field_name(name, &mut self.node.walk())
            .filter(Node::is_named)
            .collect()
    }
}

pub fn named_children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

/// A name can span lines, as a JavaScript key can. In an answer, its second line would pass for another hit.
fn on_one_line(name: &[u8]) -> String {
    let name = String::from_utf8_lossy(name);
    if name.contains('\n') {
        name.replace('\n', " ")
    } else {
        name.into_owned()
    }
}

/// Whether this is the text of a Python string that stands alone as a statement.
fn is_docstring(place: Place) -> bool {
    if place.kind != "string_content" {
        return false;
    }
    let statement = place
        .inside(&["string"])
        .and_then(|string| string.inside(&["expression_statement"]));
    statement.is_some_and(|statement| {
        statement.node.child_count() == 1 && statement.inside(&["block", "module"]).is_some()
    })
}

pub struct Walk<'a> {
    grammar: &'static Grammar,
    /// The name of each named kind of node, by its number. Asking a node is several times slower.
    kinds: Vec<Option<&'a str>>,
    text: &'a [u8],
    scopes: Vec<Scope>,
    depth: usize,
    parses: u8,
    /// The latest run of decorators. They belong to the definition that follows them.
    decorators: Range<usize>,
    /// The names of the namespace that a statement has put the rest of the file in.
    pub namespace: Vec<String>,
    pub symbols: Vec<Symbol>,
    pub uses: Vec<Range<usize>>,
    pub parts: Parts,
    pub pending: Vec<Pending>,
}

impl<'a> Walk<'a> {
    pub fn new(
        grammar: &'static Grammar,
        language: &'a tree_sitter::Language,
        text: &'a [u8],
    ) -> Self {
        let kind = |id| {
            language
                .node_kind_for_id(id)
                .filter(|_| language.node_kind_is_named(id))
        };
        let kinds = (0..language.node_kind_count() as u16).map(kind).collect();
        Self {
            grammar,
            kinds,
            text,
            scopes: Vec::new(),
            depth: 0,
            parses: 0,
            decorators: 0..0,
            namespace: Vec::new(),
            symbols: Vec::new(),
            uses: Vec::new(),
            parts: Parts::default(),
            pending: Vec::new(),
        }
    }

    pub fn run(&mut self, tree: &Tree, part: &Pending) {
        self.scopes = vec![Scope {
            depth: 0,
            symbol: part.parent,
            is_local: false,
        }];
        self.parses = part.parses + 1;
        let (mut cursor, mut ancestors) = (tree.walk(), Vec::new());
        loop {
            let node = cursor.node();
            self.depth = ancestors.len();
            while self.scopes.len() > 1
                && self
                    .scopes
                    .last()
                    .is_some_and(|scope| scope.depth >= self.depth)
            {
                self.scopes.pop();
            }
            if let Some(&Some(kind)) = self.kinds.get(usize::from(node.kind_id())) {
                self.visit(Place {
                    node,
                    kind,
                    ancestors: &ancestors,
                });
            }
            if cursor.goto_first_child() {
                ancestors.push(node);
                continue;
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return;
                }
                ancestors.pop();
            }
        }
    }

    fn visit(&mut self, place: Place) {
        if self.grammar.names.contains(&place.kind) {
            self.add_use(place.node.byte_range());
        } else if self.grammar.decorators.contains(&place.kind) {
            self.decorators = self.with_decorators(place.node.start_byte())..place.node.end_byte();
        } else if self.parses == 1 {
            self.note_text(place);
        }
        if let Some(definition) = (self.grammar.rules)(self, place) {
            self.define(definition);
        }
    }

    /// Notes the range of a string or a comment.
    fn note_text(&mut self, place: Place) {
        let ranges = if place.kind.ends_with("comment") || is_docstring(place) {
            &mut self.parts.comments
        } else if self.grammar.strings.contains(&place.kind) {
            &mut self.parts.strings
        } else {
            return;
        };
        // Rust's `doc_comment` lies inside a `line_comment`.
        if ranges
            .last()
            .is_none_or(|last| last.end <= place.node.start_byte())
        {
            ranges.push(place.node.byte_range());
        }
    }

    pub fn add_use(&mut self, name: Range<usize>) {
        // The first parse has found the names in a macro's body already.
        if !name.is_empty() && self.parses == 1 {
            self.uses.push(name);
        }
    }

    /// Adds a symbol. The first one that a node defines becomes the parent of those below that node.
    pub fn define(&mut self, definition: Definition) {
        self.define_in(self.scope().symbol, definition);
    }

    /// Adds a field that a constructor declares, to the constructor's class, unless that has it already.
    pub fn define_member(&mut self, definition: Definition) {
        let Some(class) = self.container().and_then(|constructor| constructor.parent) else {
            return;
        };
        let name = &self.text[definition.name.clone()];
        let mut members = self.symbols[class as usize..]
            .iter()
            .take(MAX_COMPARED_MEMBERS);
        if !members.any(|member| member.parent == Some(class) && member.name.as_bytes() == name) {
            self.define_in(
                Some(class),
                Definition {
                    is_container: false,
                    ..definition
                },
            );
        }
    }

    fn define_in(&mut self, parent: Option<u32>, definition: Definition) {
        let Definition {
            mut kind,
            name,
            whole,
            body,
            mut owners,
            is_declaration,
            is_container,
        } = definition;
        if name.is_empty() || name.len() > MAX_NAME_BYTES {
            return;
        }
        if kind == Kind::Function
            && self
                .container()
                .is_some_and(|outer| outer.kind.has_methods())
            && !self.is_local()
        {
            kind = Kind::Method;
        }
        let end = whole.start_byte() + self.text[whole.byte_range()].trim_ascii_end().len();
        let signature_end = match body {
            Some(body) => body.start_byte(),
            None if kind.is_callable() => end,
            None => memchr::memchr(b'\n', &self.text[name.end..end.max(name.end)])
                .map_or(end, |at| name.end + at),
        };
        let offsets = |range: Range<usize>| range.start as u32..range.end as u32;
        if parent.is_none() && owners.is_empty() {
            owners.clone_from(&self.namespace);
        }
        // A parent must not sort after its child, whatever a broken tree says.
        let earliest = parent.map_or(0, |parent| {
            self.symbols[parent as usize].whole.start as usize
        });
        self.symbols.push(Symbol {
            name: on_one_line(&self.text[name.clone()]),
            kind,
            parent,
            owners,
            is_declaration,
            name_offset: name.start as u32,
            whole: offsets(self.with_decorators(whole.start_byte()).max(earliest)..end),
            signature: offsets(
                self.after_decorators(whole).min(name.start)..signature_end.max(name.end),
            ),
        });
        if is_container {
            let is_local = kind.is_callable() || (kind.is_data() && self.is_local());
            self.open_scope(Some(self.symbols.len() as u32 - 1), is_local);
        }
    }

    /// Says that the node is a function or a block without a name.
    pub fn enter_code(&mut self) {
        self.open_scope(self.scope().symbol, true);
    }

    /// Asks for this text to be parsed as a file of its own would be.
    pub fn parse_later(&mut self, range: Range<usize>) {
        if self.parses < MAX_PARSES {
            self.pending.push(Pending {
                range,
                parent: self.scope().symbol,
                parses: self.parses,
            });
        }
    }

    fn open_scope(&mut self, symbol: Option<u32>, is_local: bool) {
        if self
            .scopes
            .last()
            .is_some_and(|scope| scope.depth < self.depth)
        {
            self.scopes.push(Scope {
                depth: self.depth,
                symbol,
                is_local,
            });
        }
    }

    /// The scope that the current node is in, and not the one that it opens.
    fn scope(&self) -> Scope {
        *self
            .scopes
            .iter()
            .rfind(|scope| scope.depth < self.depth)
            .unwrap_or(&self.scopes[0])
    }

    pub fn is_local(&self) -> bool {
        self.scope().is_local
    }

    pub fn container(&self) -> Option<&Symbol> {
        self.symbols.get(self.scope().symbol? as usize)
    }

    pub fn bytes(&self, node: Node) -> &'a [u8] {
        &self.text[node.byte_range()]
    }

    /// The text before a node.
    pub fn before(&self, node: Node) -> &'a [u8] {
        &self.text[..node.start_byte()]
    }

    pub fn string(&self, node: Node) -> String {
        on_one_line(&self.bytes(node)[..node.byte_range().len().min(MAX_NAME_BYTES)])
    }

    /// The decorators just before this node.
    pub fn decorators_of(&self, node: Node) -> &'a [u8] {
        &self.text[self.with_decorators(node.start_byte())..node.start_byte()]
    }

    /// Where something that starts at `start` does so with the decorators before it.
    fn with_decorators(&self, start: usize) -> usize {
        let gap = self
            .text
            .get(self.decorators.end..start)
            .filter(|_| !self.decorators.is_empty());
        if gap.is_some_and(|gap| gap.iter().all(u8::is_ascii_whitespace)) {
            self.decorators.start
        } else {
            start
        }
    }

    /// Where a node starts without the decorators that some grammars put inside it.
    fn after_decorators(&self, whole: Node) -> usize {
        let mut cursor = whole.walk();
        let mut has_node = cursor.goto_first_child();
        while has_node {
            let node = cursor.node();
            has_node = match node.kind() {
                "modifiers" => cursor.goto_first_child(),
                kind if node.is_extra() || self.grammar.decorators.contains(&kind) => {
                    cursor.goto_next_sibling()
                        || (cursor.goto_parent() && cursor.goto_next_sibling())
                }
                _ => return node.start_byte(),
            };
        }
        whole.start_byte()
    }
}
