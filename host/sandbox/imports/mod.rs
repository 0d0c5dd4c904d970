//! The functions that a guest can call, in a file for each interface that the WIT imports.

mod data_files;
mod description;
mod files;
mod mcp;
mod messages;
mod queries;
mod request;
mod tool_calls;
