//! Indexes in parts of 50 files. A part misbehaves if it takes a file whose text says how.

use std::hint::black_box;

use crate::bindings::codeindex::sync::files::{Content, Part};
use crate::bindings::codeindex::sync::types::Request;
use crate::bindings::exports::codeindex::sync::parts::Guest;
use crate::{Plugin, Summary};

const FILES_PER_PART: usize = 50;

/// Says how many files the parts have taken. Fails unless each part's output lists its own files.
pub fn index(request: &Request, instance_mebibytes: u64) -> Summary {
    let checkout = request.checkout()?;
    let paths = checkout.paths();
    let reader = checkout.index_parts(&paths, instance_mebibytes.saturating_mul(1 << 20));
    let mut taken_paths = Vec::new();
    while let Some(part) = reader.next() {
        assert_eq!(String::from_utf8(part.output)?, part.paths.join(" "));
        assert!(part.paths.is_sorted());
        request.acknowledge(&part.paths)?;
        taken_paths.extend(part.paths);
    }
    taken_paths.sort();
    assert!(taken_paths.is_sorted_by(|a, b| a < b), "a file came twice");
    Ok(format!("{} of {} in parts", taken_paths.len(), paths.len()))
}

impl Guest for Plugin {
    fn index_part(request: Request, part: Part) -> Result<Vec<u8>, String> {
        let mut paths = Vec::new();
        while paths.len() < FILES_PER_PART
            && let Some(file) = part.next_file(100)
        {
            if let Content::Text(text) = file.content {
                misbehave(&request, &text)?;
            }
            paths.push(file.path);
        }
        Ok(paths.join(" ").into())
    }
}

fn misbehave(request: &Request, text: &[u8]) -> Result<(), String> {
    match text {
        b"fail" => return Err("told to fail".into()),
        b"panic" => panic!("deliberate panic"),
        b"spin" => while black_box(true) {},
        b"memory" => drop(black_box(vec![1_u8; 60 << 20])),
        b"store" => request.store("stored", b"")?,
        _ => {}
    }
    Ok(())
}
