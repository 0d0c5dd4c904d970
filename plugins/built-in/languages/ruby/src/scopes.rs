//! `Scopes`: the variables, and the meaning of `self`, at each place of a walk through a file.

use std::collections::HashMap;
use std::ops::Range;

use language_kit::{Binding, Value};

/// Keeps the time for deeply nested blocks from being quadratic.
const MAX_SEARCHED_SCOPES: usize = 64;

/// The file, the body of a class or module, a method, or a block.
#[derive(Default)]
struct Scope<'a> {
    range: Range<usize>,
    /// Only a block sees the variables of the scope around it.
    is_block: bool,
    /// The receiver of a call that is written without one.
    implicit_receiver: Value,
    /// For the body of a class or module, where its name starts.
    class: Option<usize>,
    /// For each variable, where it is first assigned.
    variables: HashMap<&'a [u8], usize>,
}

pub struct Scopes<'a> {
    /// Outermost first. The first is the file's, and is never closed.
    open: Vec<Scope<'a>>,
    /// The scopes that the walk has yet to enter, the next one last.
    upcoming: Vec<Scope<'a>>,
}

impl<'a> Scopes<'a> {
    pub fn for_file(length: usize) -> Self {
        let file = Scope {
            range: 0..length,
            implicit_receiver: Value::Nothing,
            ..Scope::default()
        };
        Self {
            open: vec![file],
            upcoming: Vec::new(),
        }
    }

    /// Closes the scopes that end before `offset`, and enters any that starts there.
    pub fn move_to(&mut self, offset: usize) {
        while self.open.len() > 1 && self.innermost().range.end <= offset {
            self.open.pop();
        }
        if let Some(scope) = self.upcoming.pop_if(|scope| scope.range.start <= offset) {
            self.open.push(scope);
        }
    }

    /// `class` is `None` for `class << object`, whose methods belong to no known class.
    pub fn open_class(&mut self, body: Range<usize>, class: Option<usize>) {
        let implicit_receiver = match class {
            Some(_) => Value::OwnType,
            None => Value::Unknown,
        };
        self.upcoming.push(Scope {
            range: body,
            implicit_receiver,
            class,
            ..Scope::default()
        });
    }

    /// `is_of_own_type` is false for `def object.name`.
    pub fn open_method(&mut self, range: Range<usize>, is_of_own_type: bool) {
        let implicit_receiver = self.inherited_receiver(is_of_own_type);
        self.upcoming.push(Scope {
            range,
            implicit_receiver,
            ..Scope::default()
        });
    }

    /// Opens a block that starts at the current node.
    pub fn open_block(&mut self, end: usize, keeps_self: bool) {
        let implicit_receiver = self.inherited_receiver(keeps_self);
        self.open.push(Scope {
            range: 0..end,
            is_block: true,
            implicit_receiver,
            ..Scope::default()
        });
    }

    fn inherited_receiver(&self, keeps_self: bool) -> Value {
        if keeps_self {
            self.implicit_receiver()
        } else {
            Value::Unknown
        }
    }

    fn innermost(&self) -> &Scope<'a> {
        &self.open[self.open.len() - 1]
    }

    pub fn implicit_receiver(&self) -> Value {
        self.innermost().implicit_receiver.clone()
    }

    /// Returns the receiver for a call of `method` that is written without one.
    pub fn receiver_of_call(&self, method: &[u8]) -> Value {
        let receiver = self.implicit_receiver();
        // A lookup by scope would find the file's variable, which a call never means.
        if receiver == Value::Nothing && self.open[0].variables.contains_key(method) {
            return Value::Unknown;
        }
        receiver
    }

    /// Returns where the name starts of the class or module whose body the walk is directly in.
    pub fn class_of_body(&self) -> Option<usize> {
        self.innermost().class
    }

    pub fn has_variable(&self, name: &[u8]) -> bool {
        self.range_of_variable(name).is_some()
    }

    /// Returns where a variable can be used, if the walk is there.
    fn range_of_variable(&self, name: &[u8]) -> Option<Range<usize>> {
        for scope in self.open.iter().rev().take(MAX_SEARCHED_SCOPES) {
            if let Some(&start) = scope.variables.get(name) {
                return Some(start..scope.range.end.max(start));
            }
            if !scope.is_block {
                break;
            }
        }
        None
    }

    /// Adds a variable to the innermost scope, where it hides any other of its name.
    pub fn declare(&mut self, name: &'a [u8], start: usize) {
        if let Some(scope) = self.open.last_mut() {
            scope.variables.insert(name, start);
        }
    }

    /// Returns the binding for an assignment, which declares the variable if there is none yet.
    pub fn assign(&mut self, name: &'a [u8], place: Range<usize>, value: Value) -> Binding {
        if !self.has_variable(name) {
            self.declare(name, place.start);
        }
        Binding {
            scope: self.range_of_variable(name).unwrap_or_default(),
            name: place,
            value,
        }
    }
}
