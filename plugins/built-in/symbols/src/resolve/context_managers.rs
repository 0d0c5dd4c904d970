//! Finds the type of `c` in Python's `with Pool() as c`, which is what `Pool.__enter__` returns.

use guest::facts::Role;

use super::{Definition, Entity, NameQuery, PYTHON_FAMILY, ParsedSource, Resolver, definitions_in};

const ENTER_METHODS: [&str; 2] = ["__enter__", "__aenter__"];

/// Returns whether the variable whose name starts at `offset` gets its value through Python's `as`.
pub(super) fn is_bound_by_as(source: &ParsedSource, offset: u32) -> bool {
    source.family() == PYTHON_FAMILY && source.is_preceded_by(offset, " as")
}

impl Resolver {
    /// Replaces each context manager among `types` by the result of entering it.
    pub(super) fn enter_context_managers(&mut self, types: Vec<Entity>) -> Vec<Entity> {
        let mut entered_types = Vec::new();
        for manager in types {
            let methods = match manager.as_definition() {
                Some(class) => self.enter_methods_of(class),
                None => Vec::new(),
            };
            if methods.is_empty() {
                entered_types.push(manager);
                continue;
            }
            let receiver_types = [manager];
            for method in methods {
                entered_types.extend(self.type_of_definition(&method, &receiver_types));
            }
            // The `as` of `except` and `case` enters nothing, so no use may be ruled out.
            entered_types.push(Entity::Unknown);
        }
        entered_types
    }

    fn enter_methods_of(&mut self, class: &Definition) -> Vec<Definition> {
        let mut methods = Vec::new();
        for name in ENTER_METHODS {
            let query = NameQuery {
                name,
                role: Role::Call,
                separates_fields_and_methods: false,
            };
            let members = self.member_of_definition(class, &query);
            methods.extend(definitions_in(&members));
        }
        methods
    }
}
