//! Records `using` directives, and the short names of attribute classes.

use language_kit::{Import, Node, Role, Value};

use super::{Context, Linker, child_of_kind, last_child};
use crate::rules::{ATTRIBUTE_SUFFIX, last_identifier};

/// A namespace with a longer name is not searched.
const MAX_NAMESPACE_BYTES: usize = 300;

impl Linker<'_> {
    pub(super) fn link_using(&mut self, directive: Node, context: &Context) -> Option<()> {
        let path = last_child(directive)?;
        let alias = directive.child_by_field_name("name");
        let mut targets = Vec::new();
        if alias.is_none() && child_of_kind(directive, "static").is_none() {
            targets = self.imported_namespaces(path, context)?;
        } else if let Some(original) = last_identifier(path) {
            self.set_role(original, Role::Import);
            targets.push(Value::Of(original.start_byte()));
        } else {
            targets.push(self.value_of_type(path));
        }

        for target in targets {
            let local = alias.map(|name| {
                let name_text = String::from_utf8_lossy(self.text_of(name)).into();
                (name.byte_range(), name_text)
            });
            self.links.imports.push(Import {
                local,
                target,
                scope: directive.end_byte()..context.namespace.end_byte(),
                is_exported: child_of_kind(directive, "global").is_some(),
            });
        }
        Some(())
    }

    /// In the namespace `A.B`, `using C;` may mean `C`, `A.C` or `A.B.C`.
    fn imported_namespaces(&self, path: Node, context: &Context) -> Option<Vec<Value>> {
        let name = self.namespace_name(path)?;
        let mut namespaces = vec![Value::Package(name.clone())];
        if let Some(outer_path) = context.namespace.child_by_field_name("name") {
            let mut prefix = String::new();
            for part in self.namespace_name(outer_path)?.split('.') {
                prefix.push_str(part);
                prefix.push('.');
                namespaces.push(Value::Package(format!("{prefix}{name}")));
            }
        }
        Some(namespaces)
    }

    fn namespace_name(&self, path: Node) -> Option<String> {
        if path.byte_range().len() > MAX_NAMESPACE_BYTES {
            return None;
        }
        let written = String::from_utf8_lossy(self.text_of(path));
        let without_alias = written.rsplit("::").next()?;
        Some(without_alias.split_whitespace().collect())
    }

    /// Records that the class `AuditedAttribute` also goes by the name `Audited`.
    pub(super) fn add_short_attribute_name(&mut self, class_name: Node) {
        let name_text = self.text_of(class_name);
        if let Some(short_name) = name_text.strip_suffix(ATTRIBUTE_SUFFIX.as_bytes())
            && !short_name.is_empty()
        {
            let start = class_name.start_byte();
            let short_text = String::from_utf8_lossy(short_name).into();
            self.links.imports.push(Import {
                local: Some((start..start + short_name.len(), short_text)),
                target: Value::Of(start),
                scope: 0..0,
                is_exported: true,
            });
        }
    }
}
