//! Records the links: the facts by which a provider works out what each name means.

mod declarations;
mod exports;
mod functions;
mod imports;
mod scopes;
mod uses;
mod values;

use language_kit::{NameRules, TreeWalker, VisitedNode};

pub fn name_rules() -> NameRules {
    NameRules {
        family: "js".into(),
        sees_package: false,
        has_implicit_this: false,
        separates_fields_and_methods: false,
        has_structural_interfaces: true,
        has_generic_results: true,
    }
}

/// Records the links that even an index needs. The node's symbols must be defined already.
pub fn record_imports_and_exports(walker: &mut TreeWalker, visited: VisitedNode) {
    imports::record(walker, visited);
    exports::record(walker, visited);
}

/// Records all other links. The node's symbols must be defined already.
pub fn record_uses_and_declarations(walker: &mut TreeWalker, visited: VisitedNode) {
    uses::record(walker, visited);
    declarations::record(walker, visited);
}
