//! [`RequestContext`]: puts an editor's request to our operations as a question, and converts the places in
//! the answer.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::client::{Client, MessageLevel};
use super::documents::{self, Document, Documents};
use super::text::{Position, Range, Text};
use crate::app::App;
use crate::checkout::names;
use crate::error;
use crate::gap::{GapAudience, GapDescription};
use crate::ops::question::{self, HitCollector, NamedPlaces, Question, QuestionRequest};
use crate::sandbox::ToolHit;

/// The error for a request whose parameters do not follow the protocol.
#[derive(Debug)]
pub struct InvalidParams(serde_json::Error);

impl std::fmt::Display for InvalidParams {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "invalid parameters: {}", self.0)
    }
}

impl std::error::Error for InvalidParams {}

pub fn parse_params<T: DeserializeOwned>(params: &Value) -> Result<T> {
    Ok(T::deserialize(params).map_err(InvalidParams)?)
}

/// The protocol's `TextDocumentPositionParams`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cursor {
    text_document: Document,
    position: Position,
}

/// Where a name stands, counted as operations do.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct NamePlace {
    /// Absolute.
    pub file: Utf8PathBuf,
    pub line: usize,
    pub column: usize,
    pub name: String,
}

#[derive(Default)]
pub struct Answer {
    /// The folder that the paths in the `hits` start from.
    pub root: Utf8PathBuf,
    pub hits: Vec<ToolHit>,
    pub notes: Vec<String>,
    pub gaps: Vec<GapDescription>,
}

impl HitCollector for Answer {
    fn add(&mut self, project: &Utf8Path, hits: Vec<ToolHit>) -> Result<()> {
        self.root = project.into();
        self.hits.extend(hits);
        Ok(())
    }

    fn clear(&mut self) {
        self.hits.clear();
    }
}

impl Answer {
    pub fn place_of(&self, hit: &ToolHit) -> NamePlace {
        NamePlace {
            file: self.root.join(&hit.path),
            line: hit.line as usize,
            column: number_field(hit, "column"),
            name: hit.text_field("name").into(),
        }
    }
}

/// Returns 0 if the hit lacks the field.
pub fn number_field(hit: &ToolHit, name: &str) -> usize {
    let number = hit.fields.get(name).and_then(Value::as_u64);
    number.unwrap_or_default() as usize
}

/// Returns whether the hit has the right name, but may mean something else.
pub fn is_match_by_name(hit: &ToolHit) -> bool {
    hit.text_field("match") == "name" && !hit.fields.contains_key("via")
}

/// What one request works with.
pub struct RequestContext {
    app: App,
    pub client: Arc<Client>,
    pub documents: Documents,
    /// The files whose positions have been converted so far.
    texts: HashMap<Utf8PathBuf, Rc<Text>>,
}

impl RequestContext {
    pub fn new(mut app: App, client: Arc<Client>, documents: Documents) -> Self {
        app.buffers = Arc::new(documents.buffers.clone());
        Self {
            app,
            client,
            documents,
            texts: HashMap::new(),
        }
    }

    /// Asks about the name at the cursor, which takes the place of the question's `name`.
    pub fn ask_at_cursor(&mut self, question: Question, cursor: &Cursor) -> Result<Answer> {
        self.ask_at(question, &cursor.text_document.uri, cursor.position)
    }

    pub fn ask_at(&mut self, question: Question, uri: &str, position: Position) -> Result<Answer> {
        let file = documents::real_path(uri)
            .with_context(|| format!("{uri} is no file; save it in a repository"))?;
        let (line, column) = self.text_of(&file)?.to_line_and_column(position);
        let places = NamedPlaces {
            current_dir: self.documents.folder_for(&file),
            paths: Vec::new(),
            position: Some(question::Position {
                file,
                line_and_column: format!(":{line}:{column}"),
            }),
            outlined_line: None,
            is_from_editor: true,
        };
        self.ask(question, &places, None)
    }

    /// Asks about files or folders, of which there must be at least one.
    pub fn ask_about_paths(
        &self,
        question: Question,
        paths: Vec<Utf8PathBuf>,
        max_hits: Option<u64>,
    ) -> Result<Answer> {
        let places = NamedPlaces {
            current_dir: self.documents.folder_for(&paths[0]),
            paths,
            position: None,
            outlined_line: None,
            is_from_editor: true,
        };
        self.ask(question, &places, max_hits)
    }

    fn ask(
        &self,
        question: Question,
        places: &NamedPlaces,
        max_hits: Option<u64>,
    ) -> Result<Answer> {
        let request = QuestionRequest {
            question,
            paths: &[],
            covers_all_projects: false,
            max_hits,
            revision: None,
        };
        let mut answer = Answer::default();
        let report = question::run_at(&self.app, request, places, &mut answer)?;

        answer.notes = report.notes;
        if report.hit_count < report.total_hit_count {
            let note = format!("only the first {} results are listed", report.hit_count);
            answer.notes.push(note);
        }
        for gap in &report.gaps {
            let audience = GapAudience::Shell(&places.current_dir);
            answer.gaps.push(gap.describe(audience));
        }
        Ok(answer)
    }

    /// Shows what the protocol's lists of places cannot say: the gaps, how many hits may mean something else,
    /// and why there are none. Other notes go to the editor's log.
    pub fn show_caveats(&self, answer: &Answer) {
        let mut caveats = Vec::new();
        let by_name_count = answer
            .hits
            .iter()
            .filter(|hit| is_match_by_name(hit))
            .count();
        if by_name_count > 0 {
            let total = answer.hits.len();
            caveats.push(format!("matched only by name: {by_name_count} of {total}"));
        }
        if answer.hits.is_empty() || by_name_count > 0 {
            caveats.extend_from_slice(&answer.notes);
        } else {
            for note in &answer.notes {
                self.client.log(note);
            }
        }
        caveats.extend(answer.gaps.iter().map(GapDescription::to_string));

        if caveats.is_empty() {
            return;
        }
        let level = if answer.gaps.is_empty() {
            MessageLevel::Info
        } else {
            MessageLevel::Warning
        };
        self.client.show(level, &caveats.join(". "));
    }

    /// Like `show_caveats`, for a request that the editor repeats as the user types. Each note, and each kind
    /// of gap, is shown once for each `topic`.
    pub fn show_caveats_once(&self, answer: &Answer, topic: &str) {
        for note in &answer.notes {
            let key = format!("{topic} {note}");
            self.client.show_once(key, MessageLevel::Info, note);
        }
        for gap in &answer.gaps {
            let key = format!("{topic} {}", gap.kind);
            self.client
                .show_once(key, MessageLevel::Warning, &gap.to_string());
        }
    }

    /// Shows why a request has failed that the editor sends by itself, even for a file in no repository. As an
    /// error response, the user would see it again and again.
    pub fn show_failure_once(&self, failure: &anyhow::Error) {
        let message = error::format_with_remedy(failure);
        self.client
            .show_once(message.clone(), MessageLevel::Warning, &message);
    }

    /// Returns the text of the file's buffer or, if it is not open, of the file on disk.
    pub fn text_of(&mut self, file: &Utf8Path) -> Result<Rc<Text>> {
        if let Some(text) = self.texts.get(file) {
            return Ok(text.clone());
        }
        let encoding = self.client.encoding;
        let text = match self.documents.buffers.get(file) {
            Some(buffer) => Text::new(buffer.as_bytes().to_vec(), encoding),
            None => {
                let bytes = std::fs::read(names::to_path(file.as_str()))
                    .with_context(|| format!("cannot read {file}"))?;
                Text::of_file(&bytes, encoding)
            }
        };
        let text = Rc::new(text);
        self.texts.insert(file.into(), text.clone());
        Ok(text)
    }

    pub fn range_of(&mut self, place: &NamePlace) -> Result<Range> {
        let text = self.text_of(&place.file)?;
        Ok(text.range_of_name(place.line, place.column, &place.name))
    }

    /// Returns the protocol's `Location`.
    pub fn location_of(&mut self, place: &NamePlace) -> Result<Value> {
        let range = self.range_of(place)?;
        Ok(json!({"uri": self.documents.uri_for(&place.file), "range": range}))
    }
}
