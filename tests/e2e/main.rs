//! End-to-end tests: the real binary, real git, and a HOME of their own.
//! Those marked `ignore` need the tools that `tests/real/install` installs.

mod ask;
mod ask_reports;
mod authors;
mod clones;
mod commands;
mod completeness;
mod config;
mod damage;
mod definition_history;
mod doctor;
mod doubtful_uses;
mod evidence;
mod exposed;
mod find;
mod first_steps;
mod following;
mod gaps;
mod generated;
mod histories;
mod home;
mod hooks;
mod impact;
mod install;
mod language_plugins;
mod layouts;
mod leaving;
mod limits;
mod links;
mod local;
mod log;
mod lsp;
mod map;
mod places;
mod mcp;
mod network;
mod other_commits;
mod other_hooks;
mod own_files;
mod parts;
mod pins;
mod plugins;
mod queue;
mod real_agents;
mod real_backends;
mod real_editors;
mod real_http;
mod recipes;
mod references;
mod registry_login;
mod released;
mod removals;
mod resolved_projects;
mod revisions;
mod rg;
#[cfg(target_os = "linux")]
mod rg_differences;
mod rg_peers;
mod sandbox;
#[cfg(target_os = "linux")]
mod saves;
mod search;
mod search_flags;
mod serve;
mod serve_long_work;
mod serve_reach;
mod servers;
mod setup;
mod shared_index;
mod socraticode;
mod support;
#[cfg(target_os = "linux")]
mod spellings;
mod streamable_http;
mod switching;
mod symbol_languages;
mod symbols;
mod tags;
mod tools;
mod unwatched_histories;
mod verify;
mod waiting;
mod warm;
#[cfg(target_os = "linux")]
mod watched_changes;
#[cfg(target_os = "linux")]
mod watched_histories;
#[cfg(target_os = "linux")]
mod watchers;
mod workspace_agents;
mod workspace_imports;
#[cfg(target_os = "linux")]
mod workspace_watcher;
mod workspaces;
mod worktrees;
