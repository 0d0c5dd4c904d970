//! Records the package, the imports, and the names with dots in imports and types.

use language_kit::{Import, Node, Role, Value};

use super::{Linker, children_of_kind, first_child};
use crate::rules::child_of_kind;

/// The later parts of a longer path are not taken for packages.
const MAX_PACKAGE_PARTS: usize = 32;

impl Linker<'_> {
    pub(super) fn link_package(&mut self, header: Node) {
        let Some(path) = child_of_kind(header, "identifier") else {
            return;
        };
        let parts = children_of_kind(path, "simple_identifier");
        self.links.package = Some(self.join_with_dots(&parts));
        for part in parts {
            self.set_receiver(part, Value::External);
        }
    }

    pub(super) fn link_import(&mut self, header: Node) {
        let Some(path) = child_of_kind(header, "identifier") else {
            return;
        };
        let parts = children_of_kind(path, "simple_identifier");
        let Some(&last_part) = parts.last() else {
            return;
        };
        self.link_path(&parts, Value::Package(String::new()), Role::Import);

        let mut import = Import {
            local: None,
            target: self.value_of_name(last_part),
            scope: header.end_byte()..self.text.len(),
            is_exported: false,
        };
        if child_of_kind(header, "wildcard_import").is_some() {
            import.target = self.value_of_path(&parts);
        } else {
            let alias = child_of_kind(header, "import_alias").and_then(first_child);
            let name = alias.unwrap_or(last_part);
            let name_text = String::from_utf8_lossy(self.name_text(name)).into();
            import.local = Some((self.name_range(name), name_text));
        }
        self.links.imports.push(import);
    }

    pub(super) fn link_path(&mut self, parts: &[Node], first_receiver: Value, role: Role) {
        for (position, &part) in parts.iter().enumerate() {
            let receiver = match position {
                0 => first_receiver.clone(),
                _ => self.value_of_path(&parts[..position]),
            };
            self.set_receiver(part, receiver);
            self.set_role(part, role);
        }
    }

    /// By convention, a path is a package unless it has a capitalized part.
    fn value_of_path(&self, parts: &[Node]) -> Value {
        let is_package = parts.len() <= MAX_PACKAGE_PARTS
            && !parts.iter().any(|&part| self.is_capitalized(part));
        match parts.last() {
            Some(&last_part) if !is_package => self.value_of_name(last_part),
            _ => Value::Package(self.join_with_dots(parts)),
        }
    }

    fn join_with_dots(&self, parts: &[Node]) -> String {
        let names: Vec<&[u8]> = parts.iter().map(|&part| self.name_text(part)).collect();
        String::from_utf8_lossy(&names.join(&b'.')).into()
    }
}
