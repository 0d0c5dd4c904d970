//! Walks a syntax tree once, and applies the language's rules to each node to collect symbols and
//! uses. A *use* is the byte range of a name in the code.
//!
//! The built-in languages have such rules and no tree-sitter queries, since a query would be
//! compiled again in each job, at up to 125 ms a language.

use std::ops::Range;

use tree_sitter::{Node, Tree, TreeCursor};

use crate::{Facts, Grammar, Symbol, SymbolKind};

/// A definition with a longer name is dropped. `node_as_name` cuts other names to this length.
const MAX_NAME_BYTES: usize = 500;
/// How many of a class's symbols `define_member` searches for a duplicate.
const MAX_COMPARED_MEMBERS: usize = 500;
/// Keeps the time for a deeply nested file from being quadratic.
const MAX_SEARCHED_ANCESTORS: usize = 64;
/// The most times that the same text is parsed. The body of a macro call is parsed once more for
/// each macro call that it is nested in.
const MAX_PASSES: u8 = 4;

/// Text that is yet to be parsed: the whole file, or the body of a macro call that holds
/// definitions.
pub struct PendingText {
    pub range: Range<usize>,
    /// The position in `Facts::symbols` of the symbol that the text is written in.
    parent: Option<u32>,
    /// How often the text has been parsed already, as part of a larger text.
    earlier_passes: u8,
}

impl PendingText {
    pub fn for_whole_file(text: &[u8]) -> Self {
        Self {
            range: 0..text.len(),
            parent: None,
            earlier_passes: 0,
        }
    }
}

/// The context that a node, such as a class or a function, sets for all the nodes below it.
#[derive(Clone, Copy)]
struct Scope {
    /// The depth of the node that opened the scope.
    depth: usize,
    /// The position in `Facts::symbols` of the parent for the symbols in the scope.
    symbol: Option<u32>,
    /// Whether the scope is inside a function or a block, whose local variables are not symbols.
    is_local: bool,
}

/// A definition as a language's rule finds it. `TreeWalker::define` turns it into a `Symbol`.
pub struct Definition<'tree> {
    pub kind: SymbolKind,
    pub name: Range<usize>,
    /// The node that spans the whole definition.
    pub whole: Node<'tree>,
    /// The body. The signature ends where it starts.
    pub body: Option<Node<'tree>>,
    /// The qualifiers that the definition spells out, such as the `A` of `void A::b()`.
    pub owners: Vec<String>,
    pub is_declaration: bool,
    /// Whether the symbol becomes the parent of the symbols below the current node.
    pub is_container: bool,
}

impl<'tree> Definition<'tree> {
    /// Creates a container without owners, whose body is the `body` field of `whole`.
    pub fn new(kind: SymbolKind, name: Node, whole: Node<'tree>) -> Self {
        Self {
            kind,
            name: name.byte_range(),
            whole,
            body: whole.child_by_field_name("body"),
            owners: Vec::new(),
            is_declaration: false,
            is_container: true,
        }
    }

    /// Creates the definition that spans `node` and is named by its `name` field. Returns `None` if
    /// `node` has no such field.
    pub fn from_node(kind: SymbolKind, node: Node<'tree>) -> Option<Self> {
        let name = node.child_by_field_name("name")?;
        Some(Self::new(kind, name, node))
    }

    /// Like `from_node`, but the result is a declaration if `node` has no body.
    pub fn from_node_with_optional_body(kind: SymbolKind, node: Node<'tree>) -> Option<Self> {
        let mut definition = Self::from_node(kind, node)?;
        definition.is_declaration = definition.body.is_none();
        Some(definition)
    }
}

/// A node that the walker has reached, with the path that leads to it.
#[derive(Clone, Copy)]
pub struct VisitedNode<'a, 'tree> {
    pub node: Node<'tree>,
    /// The same as `node.kind()`, but quicker to read.
    pub kind: &'a str,
    /// The root comes first, and the node's parent last.
    ancestors: &'a [Node<'tree>],
}

impl<'tree> VisitedNode<'_, 'tree> {
    /// Returns the parent if it has one of these kinds.
    pub fn parent_of_kind(self, kinds: &[&str]) -> Option<Self> {
        let (&parent, ancestors) = self.ancestors.split_last()?;
        let kind = parent.kind();
        if !kinds.contains(&kind) {
            return None;
        }
        Some(Self {
            node: parent,
            kind,
            ancestors,
        })
    }

    /// Returns the innermost ancestor that has one of these kinds, such as the block that is a
    /// variable's scope. Only the nearest `MAX_SEARCHED_ANCESTORS` are searched.
    pub fn ancestor_of_kind(self, kinds: &[&str]) -> Option<Node<'tree>> {
        let mut nearest = self.ancestors.iter().rev().take(MAX_SEARCHED_ANCESTORS);
        nearest.find(|node| kinds.contains(&node.kind())).copied()
    }

    pub fn parent(self) -> Option<Node<'tree>> {
        self.ancestors.last().copied()
    }

    pub fn has_parent_of_kind(self, kinds: &[&str]) -> bool {
        self.parent_of_kind(kinds).is_some()
    }

    /// Returns the parent if it has one of these kinds, and otherwise this node.
    pub fn widen_to_parent(self, kinds: &[&str]) -> Self {
        self.parent_of_kind(kinds).unwrap_or(self)
    }

    /// Returns the first child in the grammar's field `name`.
    pub fn field(self, name: &str) -> Option<Node<'tree>> {
        self.node.child_by_field_name(name)
    }

    /// Returns all named children in the grammar's field `name`.
    pub fn fields(self, name: &str) -> Vec<Node<'tree>> {
        self.node
            .children_by_field_name(name, &mut self.node.walk())
            .filter(Node::is_named)
            .collect()
    }

    /// Returns the first child of this kind. The kind of a keyword or a punctuation mark is its
    /// text.
    pub fn child_of_kind(self, kind: &str) -> Option<Node<'tree>> {
        self.node
            .children(&mut self.node.walk())
            .find(|child| child.kind() == kind)
    }
}

/// Returns the children that tree-sitter calls named, which leaves out keywords and punctuation.
pub fn named_children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

/// Returns the first named child that is no comment.
pub fn first_child(node: Node) -> Option<Node> {
    node.named_children(&mut node.walk())
        .find(|child| !child.is_extra())
}

/// Returns the last named child that is no comment.
pub fn last_child(node: Node) -> Option<Node> {
    named_children(node)
        .into_iter()
        .rfind(|child| !child.is_extra())
}

/// Collects the symbols, uses and text regions of one file. The language's rules call its methods.
pub struct TreeWalker<'a> {
    grammar: &'static Grammar,
    /// The result of `named_kinds_by_id`, kept because `Node::kind` is several times slower.
    kinds_by_id: Vec<Option<&'a str>>,
    text: &'a [u8],
    /// The open scopes, outermost first. The first is for the whole tree, and is never closed.
    scopes: Vec<Scope>,
    /// How many ancestors the current node has.
    depth: usize,
    /// 1 in the tree of the whole file, 2 in the body of a macro call in that tree, and so on.
    pass: u8,
    /// The latest run of decorators, which belong to the definition that follows them.
    latest_decorators: Range<usize>,
    /// The namespace that a statement such as PHP's `namespace A\B;` has put the rest of the file
    /// in.
    pub file_namespace: Vec<String>,
    /// What has been found so far.
    pub facts: Facts,
    /// The parts of the text that rules have passed to `parse_later`.
    pub(crate) pending: Vec<PendingText>,
}

impl<'a> TreeWalker<'a> {
    pub(crate) fn new(
        grammar: &'static Grammar,
        language: &'a tree_sitter::Language,
        text: &'a [u8],
    ) -> Self {
        Self {
            grammar,
            kinds_by_id: named_kinds_by_id(language),
            text,
            scopes: Vec::new(),
            depth: 0,
            pass: 0,
            latest_decorators: 0..0,
            file_namespace: Vec::new(),
            facts: Facts::default(),
            pending: Vec::new(),
        }
    }

    /// Visits the named nodes of `tree`, which was parsed from `part`, depth first.
    pub(crate) fn walk_tree(&mut self, tree: &Tree, part: &PendingText) {
        self.scopes = vec![Scope {
            depth: 0,
            symbol: part.parent,
            is_local: false,
        }];
        self.pass = part.earlier_passes + 1;

        let mut cursor = tree.walk();
        let mut ancestors = Vec::new();
        loop {
            let node = cursor.node();
            self.depth = ancestors.len();
            self.close_finished_scopes();
            if let Some(kind) = self.named_kind(node) {
                self.visit(VisitedNode {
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

    /// Returns the node's kind, or `None` for a keyword, a punctuation mark or an `ERROR` node.
    fn named_kind(&self, node: Node) -> Option<&'a str> {
        match self.kinds_by_id.get(usize::from(node.kind_id())) {
            Some(&kind) => kind,
            // The id of an `ERROR` node is past the end of the list.
            None => None,
        }
    }

    /// Records the node if it is a name, a decorator, a string or a comment, and then applies the
    /// language's rules to it.
    fn visit(&mut self, visited: VisitedNode) {
        if self.grammar.name_kinds.contains(&visited.kind) {
            self.add_use(visited.node.byte_range());
        } else if self.grammar.decorator_kinds.contains(&visited.kind) {
            let start = self.start_with_decorators(visited.node.start_byte());
            self.latest_decorators = start..visited.node.end_byte();
        } else if self.is_first_pass() {
            // The first pass covers the whole file, so a later pass would only add duplicates.
            self.record_string_or_comment(visited);
        }

        if let Some(definition) = (self.grammar.rules)(self, visited) {
            self.define(definition);
        }
    }

    fn is_first_pass(&self) -> bool {
        self.pass == 1
    }

    /// Adds the node to `regions` if it is a string or a comment.
    fn record_string_or_comment(&mut self, visited: VisitedNode) {
        let ranges = if visited.kind.ends_with("comment") || is_docstring(visited) {
            &mut self.facts.regions.comments
        } else if self.grammar.string_kinds.contains(&visited.kind) {
            &mut self.facts.regions.strings
        } else {
            return;
        };

        // Ranges must not overlap, so skip a node inside the last range, such as Rust's
        // `doc_comment` inside a `line_comment`.
        let is_nested = ranges
            .last()
            .is_some_and(|last| last.end > visited.node.start_byte());
        if !is_nested {
            ranges.push(visited.node.byte_range());
        }
    }

    pub fn add_use(&mut self, name: Range<usize>) {
        // A later pass would repeat the names in a macro call's body, which the first pass has
        // found.
        if !name.is_empty() && self.is_first_pass() {
            self.facts.uses.push(name);
        }
    }

    /// Adds a symbol whose parent is the current `container`. If one node defines several
    /// containers, only the first opens a scope.
    pub fn define(&mut self, definition: Definition) {
        let parent = self.current_scope().symbol;
        self.define_with_parent(parent, definition);
    }

    /// Adds a field that is declared in a constructor, with the constructor's class as its parent.
    /// Does nothing if the class has a member with that name already.
    pub fn define_member(&mut self, mut definition: Definition) {
        let Some(class) = self.container().and_then(|constructor| constructor.parent) else {
            return;
        };

        let name = &self.text[definition.name.clone()];
        // A class's members come after the class in `symbols`.
        let is_duplicate = self.facts.symbols[class as usize..]
            .iter()
            .take(MAX_COMPARED_MEMBERS)
            .any(|member| member.parent == Some(class) && member.name.as_bytes() == name);
        if !is_duplicate {
            definition.is_container = false;
            self.define_with_parent(Some(class), definition);
        }
    }

    /// Adds a symbol, unless its name is empty or too long, and opens its scope if it is a
    /// container. A function directly in a type becomes a method, and a top-level symbol without
    /// owners gets the `file_namespace` as its owners.
    fn define_with_parent(&mut self, parent: Option<u32>, definition: Definition) {
        if definition.name.is_empty() || definition.name.len() > MAX_NAME_BYTES {
            return;
        }

        let mut kind = definition.kind;
        if kind == SymbolKind::Function && self.is_directly_in_type() {
            kind = SymbolKind::Method;
        }
        let whole = self.whole_range(parent, definition.whole);
        let signature = self.signature_range(&definition, whole.end);
        let mut owners = definition.owners;
        if parent.is_none() && owners.is_empty() {
            owners.clone_from(&self.file_namespace);
        }

        let position = self.facts.symbols.len() as u32;
        self.facts.symbols.push(Symbol {
            name: String::from_utf8_lossy(&self.text[definition.name.clone()]).into(),
            name_range: definition.name,
            kind,
            parent,
            owners,
            is_declaration: definition.is_declaration,
            whole,
            signature,
            signature_text: None,
            doc: None,
        });

        if definition.is_container {
            // Only functions and local variables open a local scope. A type inside a function does not.
            let is_local_variable = kind.is_data() && self.is_in_local_scope();
            let is_local = kind.is_callable() || is_local_variable;
            self.open_scope(Some(position), is_local);
        }
    }

    /// Returns the range of a definition's node, with its decorators and without trailing
    /// whitespace.
    fn whole_range(&self, parent: Option<u32>, node: Node) -> Range<usize> {
        let mut start = self.start_with_decorators(node.start_byte());
        if let Some(parent) = parent {
            // Symbols are sorted by their start, and a parent must come first. So a child may not
            // start before its parent, even in a tree with errors.
            let parent_start = self.facts.symbols[parent as usize].whole.start;
            start = start.max(parent_start);
        }
        let end = node.start_byte() + self.node_bytes(node).trim_ascii_end().len();
        start..end
    }

    /// Returns the range of the signature, which always includes the name. Without a body, the
    /// signature of a function is the whole definition, and any other signature ends with the
    /// name's line.
    fn signature_range(&self, definition: &Definition, whole_end: usize) -> Range<usize> {
        // The calls of `min` and `max` allow for a name that lies outside `definition.whole`.
        let name = &definition.name;
        let end = if let Some(body) = definition.body {
            body.start_byte()
        } else if definition.kind.is_callable() {
            whole_end
        } else {
            let after_name = &self.text[name.end..whole_end.max(name.end)];
            match memchr::memchr(b'\n', after_name) {
                Some(newline) => name.end + newline,
                None => whole_end,
            }
        };
        let start = self.start_after_decorators(definition.whole);
        start.min(name.start)..end.max(name.end)
    }

    /// Marks the current node as an anonymous function or a block, so that the variables in it are
    /// local.
    pub fn open_local_scope(&mut self) {
        let is_local = true;
        self.open_scope(self.current_scope().symbol, is_local);
    }

    /// Queues a part of the text to be parsed as if it were a file of its own. Does nothing if the
    /// part has been parsed `MAX_PASSES` times already.
    pub fn parse_later(&mut self, range: Range<usize>) {
        if self.pass < MAX_PASSES {
            self.pending.push(PendingText {
                range,
                parent: self.current_scope().symbol,
                earlier_passes: self.pass,
            });
        }
    }

    /// Opens a scope for the nodes below the current node, unless the current node has a scope
    /// already.
    fn open_scope(&mut self, symbol: Option<u32>, is_local: bool) {
        let has_no_scope_yet = self
            .scopes
            .last()
            .is_some_and(|innermost| innermost.depth < self.depth);
        if has_no_scope_yet {
            self.scopes.push(Scope {
                depth: self.depth,
                symbol,
                is_local,
            });
        }
    }

    /// Closes the scopes whose nodes are not ancestors of the current node.
    fn close_finished_scopes(&mut self) {
        while self.scopes.len() > 1
            && let Some(innermost) = self.scopes.last()
            && innermost.depth >= self.depth
        {
            self.scopes.pop();
        }
    }

    /// Returns the scope that the current node is in, and not the scope that the node opens.
    fn current_scope(&self) -> Scope {
        let enclosing = self.scopes.iter().rfind(|scope| scope.depth < self.depth);
        // Only the root has no enclosing scope. It gets the scope of the whole tree.
        *enclosing.unwrap_or(&self.scopes[0])
    }

    /// Returns whether a variable at the current node is local to a function or a block.
    pub fn is_in_local_scope(&self) -> bool {
        self.current_scope().is_local
    }

    /// Returns whether a function at the current node is a method.
    fn is_directly_in_type(&self) -> bool {
        self.container()
            .is_some_and(|container| container.kind.has_methods())
            && !self.is_in_local_scope()
    }

    /// Returns the innermost symbol that the current node is written in.
    pub fn container(&self) -> Option<&Symbol> {
        let position = self.current_scope().symbol?;
        self.facts.symbols.get(position as usize)
    }

    pub fn has_container_of_kind(&self, kind: SymbolKind) -> bool {
        self.container()
            .is_some_and(|container| container.kind == kind)
    }

    pub fn node_bytes(&self, node: Node) -> &'a [u8] {
        &self.text[node.byte_range()]
    }

    /// Returns a node's text, cut to `MAX_NAME_BYTES`.
    pub fn node_as_name(&self, node: Node) -> String {
        let bytes = self.node_bytes(node);
        let length = bytes.len().min(MAX_NAME_BYTES);
        String::from_utf8_lossy(&bytes[..length]).into()
    }

    /// Returns all of the file's text before a node.
    pub fn text_before(&self, node: Node) -> &'a [u8] {
        &self.text[..node.start_byte()]
    }

    /// Returns the text of the decorators directly before a node, which is empty if there are none.
    pub fn decorators_before(&self, node: Node) -> &'a [u8] {
        let start = self.start_with_decorators(node.start_byte());
        &self.text[start..node.start_byte()]
    }

    /// Returns the start of `latest_decorators` if only whitespace lies between them and `start`.
    /// Otherwise returns `start`.
    fn start_with_decorators(&self, start: usize) -> usize {
        if !self.latest_decorators.is_empty()
            && let Some(between) = self.text.get(self.latest_decorators.end..start)
            && between.iter().all(u8::is_ascii_whitespace)
        {
            return self.latest_decorators.start;
        }
        start
    }

    /// Returns where a node starts without the decorators and comments that some grammars put
    /// inside it.
    fn start_after_decorators(&self, node: Node) -> usize {
        let mut cursor = node.walk();
        let mut has_next_node = cursor.goto_first_child();
        while has_next_node {
            let child = cursor.node();
            let kind = child.kind();
            if kind == "modifiers" {
                // Java keeps annotations in this node, together with words such as `public`.
                has_next_node = cursor.goto_first_child();
            } else if child.is_extra() || self.grammar.decorator_kinds.contains(&kind) {
                has_next_node = skip_node(&mut cursor);
            } else {
                return child.start_byte();
            }
        }
        node.start_byte()
    }
}

/// Moves the cursor to the next sibling or, after the last sibling, to the parent's next sibling.
/// Returns false if there is neither.
fn skip_node(cursor: &mut TreeCursor) -> bool {
    if cursor.goto_next_sibling() {
        return true;
    }
    if !cursor.goto_parent() {
        return false;
    }
    cursor.goto_next_sibling()
}

/// Returns the name of each kind of node, indexed by `Node::kind_id`. Keywords and punctuation get
/// `None`.
fn named_kinds_by_id(language: &tree_sitter::Language) -> Vec<Option<&str>> {
    let mut kinds = Vec::with_capacity(language.node_kind_count());
    for id in 0..language.node_kind_count() as u16 {
        if language.node_kind_is_named(id) {
            kinds.push(language.node_kind_for_id(id));
        } else {
            kinds.push(None);
        }
    }
    kinds
}

/// Returns whether the node is the text of a Python docstring: a string that is a whole statement.
fn is_docstring(visited: VisitedNode) -> bool {
    if visited.kind == "string_content"
        && let Some(string) = visited.parent_of_kind(&["string"])
        && let Some(statement) = string.parent_of_kind(&["expression_statement"])
    {
        return statement.node.child_count() == 1
            && statement.has_parent_of_kind(&["block", "module"]);
    }
    false
}
