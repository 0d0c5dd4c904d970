//! The built-in `mcp` plugin: decides which tools to call, and what their replies mean.

mod background;
mod checkup;
mod exposed;
mod hits;
mod judge;
mod listing;
mod placeholders;
mod recipe;
mod records;
mod reply;
mod runner;
mod settings;
mod text;

use bindings::codeindex::sync::queries::Query;
use bindings::codeindex::sync::tool_calls::{ToolAnswer, ToolCall};
use bindings::codeindex::sync::types::{Error, Request};
use bindings::exports::codeindex::sync::indexer::{Failure, Manifest, Outcome};
use bindings::exports::codeindex::sync::{
    health, indexer, inventory, removal, search, status, tools,
};
use judge::Setback;
use recipe::{Recipe, Tools};
use reply::Reply;
use runner::Runner;
use settings::Settings;

mod bindings {
    wit_bindgen::generate!({
        path: "../../../wit",
        inline: "package codeindex:mcp; world plugin {
            include codeindex:sync/provider@1.2.0;
            export codeindex:sync/status@1.2.0;
            export codeindex:sync/inventory@1.2.0;
            export codeindex:sync/removal@1.2.0;
            export codeindex:sync/health@1.2.0;
            export codeindex:sync/search@1.2.0;
            export codeindex:sync/tools@1.2.0;
        }",
        world: "codeindex:mcp/plugin",
        generate_all,
    });
}

struct Plugin;
bindings::export!(Plugin with_types_in bindings);

impl indexer::Guest for Plugin {
    fn describe(manifest: Manifest) {
        manifest.identify("mcp", env!("CARGO_PKG_VERSION"), "Drives an MCP indexer");
        manifest.need_mcp();
        manifest.need_checkout();
        manifest.ignore_setting("pollIntervalMs");
    }

    fn index(request: Request) -> Outcome {
        match update(&request) {
            Ok(summary) => Outcome::Done(summary),
            Err(Setback::Busy(reason)) => Outcome::Busy(reason),
            Err(Setback::Failed(reason) | Setback::Broken(reason) | Setback::Lost(reason)) => {
                Outcome::Failed(Failure {
                    reason,
                    retry: true,
                })
            }
            Err(Setback::Misconfigured(reason)) => Outcome::Failed(Failure {
                reason,
                retry: false,
            }),
        }
    }
}

fn update(request: &Request) -> Result<String, Setback> {
    let settings = Settings::parse(&request.settings())?;
    // A rebuild can cost hours, so only the user asks for one; `start-over` does not.
    let rebuild = settings.tools.index.as_ref().filter(|_| request.full());
    let recipe = rebuild.unwrap_or(&settings.tools.update);
    let mut runner = Runner::open(request, &settings, None)?;
    let mut reply = runner.run(recipe, true)?;
    let announcement = runner.announcement.take();
    let may_be_running = rebuild.is_some() && matches!(recipe, Recipe::Tool(_));
    match (&settings.tools.status, announcement) {
        (Some(status), announcement) if announcement.is_some() || may_be_running => {
            reply = background::wait(&mut runner, status, announcement.is_some())?;
        }
        (None, Some(announcement)) => {
            return Err(Setback::Misconfigured(format!(
                "the server only started the work ({}); add tools.status, or a step with \"until\", to wait for it",
                announcement.summary()
            )));
        }
        _ => {}
    }
    Ok(reply.summary())
}

/// Runs the recipe of an operation other than indexing, in a session of its own.
fn ask(
    request: &Request,
    with_path: bool,
    pick: impl Fn(&Tools) -> Option<&Recipe>,
) -> Result<Reply, Error> {
    let settings = Settings::parse(&request.settings())?;
    let recipe = pick(&settings.tools).ok_or(Error::Unsupported)?;
    Ok(Runner::open(request, &settings, None)?.read(recipe, with_path)?)
}

impl From<Setback> for Error {
    fn from(setback: Setback) -> Self {
        let (Setback::Busy(reason)
        | Setback::Failed(reason)
        | Setback::Broken(reason)
        | Setback::Lost(reason)
        | Setback::Misconfigured(reason)) = setback;
        Error::Failed(reason)
    }
}

impl status::Guest for Plugin {
    fn status(request: Request) -> Result<status::IndexStatus, Error> {
        let reply = ask(&request, true, |tools| tools.status.as_ref())?;
        let files = text::counter(
            &reply.prose,
            &[
                "files",
                "filesIndexed",
                "files indexed",
                "files_count",
                "file_count",
            ],
        );
        let chunks = text::counter(&reply.prose, &["chunks"]);
        Ok(status::IndexStatus {
            indexed: text::looks_indexed(&reply.prose) || files.is_some_and(|count| count > 0),
            incomplete: text::affirms(&reply.prose, "incomplete"),
            files,
            chunks,
            notes: Vec::new(),
        })
    }
}

impl inventory::Guest for Plugin {
    fn projects(request: Request) -> Result<Vec<inventory::IndexedProject>, Error> {
        let reply = ask(&request, false, |tools| tools.list.as_ref())?;
        // A listing that we cannot read must not pass for an empty one.
        let listed = || {
            Some(listing::parse(&reply.text))
                .filter(|projects| !projects.is_empty() || text::says_none(&reply.text))
        };
        let unreadable = || {
            Error::Failed(format!(
                "the reply of tools.list is no list of projects: {}",
                reply.text
            ))
        };
        records::projects(&reply)
            .or_else(listed)
            .ok_or_else(unreadable)
    }
}

impl removal::Guest for Plugin {
    fn remove(request: Request) -> Result<(), Error> {
        ask(&request, true, |tools| tools.remove.as_ref()).map(drop)
    }
}

impl health::Guest for Plugin {
    fn check(request: Request) -> Result<String, Error> {
        Ok(checkup::run(&request)?)
    }
}

impl search::Guest for Plugin {
    fn search(request: Request, query: Query) -> Result<search::Answer, Error> {
        let settings = Settings::parse(&request.settings())?;
        let recipe = settings.tools.search.as_ref().ok_or(Error::Unsupported)?;
        let reply = Runner::open(&request, &settings, Some(&query))?.read(recipe, true)?;
        let pointers = recipe
            .steps()
            .last()
            .and_then(|step| step.hits.clone())
            .unwrap_or_default();
        let (hits, end_lines): (_, Vec<_>) = hits::read(&reply, &pointers)
            .map_err(Error::Failed)?
            .into_iter()
            .unzip();
        query.set_end_lines(&end_lines);
        Ok(search::Answer::Hits(hits))
    }
}

impl tools::Guest for Plugin {
    fn call_tool(request: Request, call: ToolCall, answer: ToolAnswer) -> Result<(), Error> {
        let reply = exposed::call(&request, &call.name(), &call.arguments())?;
        reply
            .structured
            .iter()
            .for_each(|json| answer.set_json(json));
        Some(reply.text)
            .filter(|text| !text.is_empty())
            .iter()
            .for_each(|text| answer.add_text(text));
        Ok(())
    }
}
