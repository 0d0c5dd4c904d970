//! End-to-end tests: the real binary, real git, and a HOME of their own.
//! Those marked `ignore` need the tools that `tests/real/install` installs.

mod config;
mod histories;
mod hooks;
mod install;
mod local;
mod log;
mod mcp;
mod prebuilt;
mod queue;
mod real_backends;
mod sandbox;
mod search;
mod servers;
mod support;
