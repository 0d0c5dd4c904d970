//! Unit tests for the rules inside the built-in plugins. Their modules that need no host are
//! compiled natively here, so that a plain `cargo test` runs these without the WASM target.
#![allow(dead_code, reason = "the plugins use the rest of these modules")]

#[path = "../../plugins/built-in/local/src/joint.rs"]
mod joint;
#[path = "../../plugins/built-in/local/src/plan.rs"]
mod plan;
#[path = "../../plugins/built-in/local/src/trigram.rs"]
mod trigram;

#[path = "../../plugins/built-in/mcp/src/judge.rs"]
mod judge;
#[path = "../../plugins/built-in/mcp/src/recipe.rs"]
mod recipe;
#[path = "../../plugins/built-in/mcp/src/reply.rs"]
mod reply;
#[path = "../../plugins/built-in/mcp/src/settings.rs"]
mod settings;
#[path = "../../plugins/built-in/mcp/src/text.rs"]
mod text;

#[path = "../../plugins/built-in/symbols/src/names.rs"]
mod names;

#[path = "../../plugins/built-in/on-demand/src/paths.rs"]
mod paths;

#[path = "../../plugins/built-in/ranked/src/definitions.rs"]
mod definitions;
#[path = "../../plugins/built-in/ranked/src/passages.rs"]
mod passages;
#[path = "../../plugins/built-in/ranked/src/index/postings.rs"]
mod postings;
#[path = "../../plugins/built-in/ranked/src/purpose.rs"]
mod purpose;
#[path = "../../plugins/built-in/ranked/src/terms.rs"]
mod terms;

#[path = "../e2e/support/random.rs"]
mod random;

mod conditions;
mod planner;
mod ranked_rules;
mod symbol_names;
