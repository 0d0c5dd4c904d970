//! A guest that does whatever its `do` setting says, good or bad.

mod http;
mod parts;
mod tools;

use std::hint::black_box;
use std::io::Write;
use std::time::Duration;

use bindings::codeindex::sync::files::ChangeKind;
use bindings::codeindex::sync::log::{Level, log};
use bindings::codeindex::sync::progress;
use bindings::codeindex::sync::queries::Query;
use bindings::codeindex::sync::types::{Error, Request};
use bindings::exports::codeindex::sync::indexer::{self, Failure, Manifest, Outcome};
use bindings::exports::codeindex::sync::search::{self, Answer, Hit};
use serde_json::Value;

mod bindings {
    wit_bindgen::generate!({
        path: "../../../wit",
        inline: "package codeindex:unruly; world plugin {
            include codeindex:sync/provider@1.2.0;
            export codeindex:sync/parts@1.2.0;
            export codeindex:sync/search@1.2.0;
            export codeindex:sync/tools@1.2.0;
        }",
        world: "codeindex:unruly/plugin",
        generate_all,
    });
}

type Summary = Result<String, Box<dyn std::error::Error>>;

struct Plugin;
bindings::export!(Plugin with_types_in bindings);

impl indexer::Guest for Plugin {
    /// Tests make variants by replacing these strings, in the component, with others as long.
    fn describe(manifest: Manifest) {
        let name = black_box("unruly-guest-name").trim_end_matches("-guest-name");
        manifest.identify(
            name,
            "0.1.0",
            "Misbehaves\n[forged:error] on \x1b[31mrequest",
        );
        manifest.set_index_version(black_box("index-version=1")[14..].parse().unwrap());
        manifest.need_checkout();
        manifest.need_data();
        manifest.need_mcp();
        manifest.need_host_in_setting("url");
        manifest.need_variable(black_box("GRANTED_VARIABLE"));
        for setting in ["do", "amount", "path"] {
            manifest.ignore_setting(setting);
        }
        tools::declare(&manifest);
    }

    fn index(request: Request) -> Outcome {
        let settings = settings(&request);
        let fail = |reason: String| {
            Outcome::Failed(Failure {
                reason,
                retry: false,
            })
        };
        match settings["do"].as_str().unwrap_or("list") {
            "busy" => Outcome::Busy("somebody else".into()),
            action => act(action, &settings, &request)
                .map_or_else(|error| fail(error.to_string()), Outcome::Done),
        }
    }
}

fn settings(request: &Request) -> Value {
    serde_json::from_str(&request.settings()).unwrap()
}

fn act(action: &str, settings: &Value, request: &Request) -> Summary {
    let amount = settings["amount"].as_u64().unwrap_or(u64::MAX);
    let path = settings["path"].as_str().unwrap_or_default();
    match action {
        "list" | "forget-edits" => return list_changes(request),
        "fail" => return list_changes(request).and(Err("told to fail".into())),
        "log" => {
            for (level, text) in [
                (Level::Debug, "d"),
                (Level::Info, " two\n lines "),
                (Level::Warn, "w"),
                (Level::Error, "e"),
            ] {
                log(level, text);
            }
            println!("to stdout");
            eprint!("to stderr, unfinished");
        }
        "flood" => (0..amount).for_each(|number| log(Level::Info, &format!("line {number}"))),
        "parts" => return parts::index(request, amount),
        "panic" => panic!("deliberate panic"),
        "exit" => std::process::exit(1),
        "spin" => while black_box(true) {},
        "sleep" => std::thread::sleep(Duration::from_millis(amount.min(1 << 40))),
        "stall" => {
            while !std::fs::exists("/data/go")? {
                progress::report(1, Some(amount), "stalling");
                std::thread::sleep(Duration::from_millis(20));
            }
        }
        "memory" => drop(black_box(
            (0..amount)
                .map(|_| black_box(vec![1u8; 1 << 20]))
                .take_while(|_| true)
                .collect::<Vec<_>>(),
        )),
        "stack" => drop(recurse(amount)),
        "handles" => drop(
            (0..amount)
                .map_while(|_| request.checkout().ok())
                .collect::<Vec<_>>(),
        ),
        "readers" => drop(
            (0..amount)
                .map_while(|_| Some(request.checkout().ok()?.read_text(&[], 1)))
                .collect::<Vec<_>>(),
        ),
        "disk" => {
            let mut file = std::fs::File::create("/data/filler")?;
            (0..amount).try_for_each(|_| {
                std::thread::sleep(Duration::from_millis(1));
                file.write_all(&[1; 1 << 16])
            })?;
        }
        "sessions-at-once" => drop(
            (0..amount)
                .map(|_| request.open_mcp())
                .collect::<Result<Vec<_>, _>>()?,
        ),
        "sessions-in-turn" => (0..amount).try_for_each(|_| request.open_mcp().map(drop))?,
        "read" => {
            return Ok(format!(
                "read {}",
                String::from_utf8(request.checkout()?.read(path)?)?
            ));
        }
        "hash" => {
            return Ok(format!(
                "hash {:x}",
                request.checkout()?.content_hash(path)?
            ));
        }
        "read-file" => {
            return Ok(format!(
                "read {}",
                std::fs::read_to_string(path).map_err(|e| format!("{path}: {e}"))?
            ));
        }
        "store" => request.store(path, b"stored")?,
        "load" => {
            return Ok(format!(
                "loaded {:?}",
                request.load(path)?.map(String::from_utf8).transpose()?
            ));
        }
        "variables" => return Ok(format!("sees {:?}", std::env::vars().collect::<Vec<_>>())),
        "socket" => {
            drop(std::net::TcpStream::connect(path).map_err(|error| format!("socket: {error}"))?)
        }
        "get" => return http::send(path, None),
        "post" => return post_changes(request, settings["url"].as_str().unwrap_or_default()),
        "read-late" => {
            http::send(path, None)?;
            request.checkout()?.read("a.txt")?;
            http::send(path, None)?;
        }
        "repeat-acknowledgement" => loop {
            request.acknowledge(&[request.checkout()?.changes().remove(0).path])?;
            std::thread::sleep(Duration::from_millis(20));
        },
        other => return Err(format!("unknown action {other}").into()),
    }
    Ok(format!("did {action}"))
}

fn recurse(depth: u64) -> u64 {
    if depth == 0 {
        0
    } else {
        black_box(recurse as fn(u64) -> u64)(depth - 1).rotate_left(1)
    }
}

fn list_changes(request: &Request) -> Summary {
    let checkout = request.checkout()?;
    if request.start_over() {
        std::fs::write("/data/first-paths", checkout.paths().join("\0"))?;
    }
    let changes = checkout
        .changes()
        .into_iter()
        .map(|change| match change.kind {
            ChangeKind::Added => format!("+{}", change.path),
            ChangeKind::Modified => format!("~{}", change.path),
            ChangeKind::Deleted => format!("-{}", change.path),
        });
    let summary = format!(
        "start-over={} changes=[{}]",
        request.start_over(),
        changes.collect::<Vec<_>>().join(" ")
    );
    log(Level::Info, &summary);
    Ok(summary)
}

fn post_changes(request: &Request, url: &str) -> Summary {
    let changes = request.checkout()?.changes();
    for change in &changes {
        http::send(url, Some(change.path.as_bytes()))?;
        request.acknowledge(std::slice::from_ref(&change.path))?;
    }
    Ok(format!("posted {}", changes.len()))
}

impl search::Guest for Plugin {
    fn search(request: Request, query: Query) -> Result<Answer, Error> {
        let settings = settings(&request);
        Ok(match (settings["do"].as_str(), settings["path"].as_str()) {
            (Some("forget-edits"), _) => {
                let paths = std::fs::read_to_string("/data/first-paths").unwrap_or_default();
                Answer::Candidates(paths.split('\0').map(str::to_owned).collect())
            }
            (Some("write-in-search"), _) => {
                let attempts = (
                    request.store("stored", b"").is_ok(),
                    std::fs::write("/data/written", "").is_ok(),
                );
                return Err(Error::Failed(format!("could write: {attempts:?}")));
            }
            (Some("tell-folders"), _) => {
                return Err(Error::Failed(format!("folders {:?}", query.folders())));
            }
            (_, Some(paths)) => Answer::Candidates(paths.split(',').map(str::to_owned).collect()),
            _ => Answer::Hits(vec![Hit {
                path: Some("a.txt".into()),
                line: Some(1),
                score: Some(0.5),
                text: format!("ranked \x1b[2J{}", query.text()),
            }]),
        })
    }
}
