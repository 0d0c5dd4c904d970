//! Fills in the `${…}` placeholders in the `arguments` and the `hint` of a `Step`. A *step* is
//! one call of a server's tool, and a *recipe* is the list of steps for one operation.

use guest::host::files::ChangeKind;
use guest::host::queries::Query;
use guest::host::types::{Project, Request};
use serde_json::{Map, Value};

use crate::recipe::{PLACEHOLDERS, reply_reference, split_placeholder};
use crate::reply::Reply;

/// The sources of the placeholders' values in one operation. The `String` error of each method is
/// a message for the user.
pub struct Placeholders<'a> {
    /// `None` unless the operation is a search.
    pub query: Option<&'a Query>,
    /// The reply of each step of the current recipe that has run so far, for
    /// `${reply<N>/<pointer>}`. An optional step that failed has an empty reply.
    pub replies: Vec<Reply>,
    request: &'a Request,
    /// `None` if the operation is not about one project.
    project: Option<Project>,
}

impl<'a> Placeholders<'a> {
    pub fn new(request: &'a Request) -> Self {
        Self {
            query: None,
            replies: Vec::new(),
            request,
            project: request.project(),
        }
    }

    /// Fills in the placeholders in every string of `template`. A string that is nothing but one
    /// placeholder takes the type of the placeholder's value, so `"${changed}"` becomes a list.
    pub fn fill_json(&self, template: Value) -> Result<Value, String> {
        match template {
            Value::String(text) => {
                if let Some((before, name, after)) = split_placeholder(&text)
                    && before.is_empty()
                    && after.is_empty()
                {
                    return self.value_of(name);
                }
                Ok(Value::String(self.fill_text(&text)?))
            }
            Value::Array(items) => {
                let mut filled = Vec::new();
                for item in items {
                    filled.push(self.fill_json(item)?);
                }
                Ok(Value::Array(filled))
            }
            Value::Object(fields) => {
                let mut filled = Map::new();
                for (key, field) in fields {
                    filled.insert(key, self.fill_json(field)?);
                }
                Ok(Value::Object(filled))
            }
            other => Ok(other),
        }
    }

    /// Fills in the placeholders in `template`. A value that is not a string is written as JSON.
    pub fn fill_text(&self, template: &str) -> Result<String, String> {
        let mut filled = String::new();
        let mut remaining = template;
        while let Some((before, name, after)) = split_placeholder(remaining) {
            filled.push_str(before);
            match self.value_of(name)? {
                Value::String(text) => filled.push_str(&text),
                other => filled.push_str(&other.to_string()),
            }
            remaining = after;
        }
        filled.push_str(remaining);
        Ok(filled)
    }

    /// Returns the value of the placeholder `${name}`.
    fn value_of(&self, name: &str) -> Result<Value, String> {
        if let Some((step_index, pointer)) = reply_reference(name) {
            // The user counts steps from 1, as in `${reply1}`.
            let step_number = step_index + 1;
            return self.reply_field(step_index, pointer).ok_or_else(|| {
                format!("${{{name}}}: the reply of step {step_number} has no {pointer}")
            });
        }

        let value: Value = match name {
            "projectPath" => self.require_project(name)?.path.as_str().into(),
            "projectName" => self.require_project(name)?.name.as_str().into(),
            "projectId" => self.require_project(name)?.id.as_str().into(),
            "head" => self.request.head().into(),
            "branch" => match self.request.branch()? {
                Some(branch) => branch.into(),
                None => return Err("${branch} has no value, since HEAD is detached".into()),
            },
            "remoteUrl" => match self.request.remote_url()? {
                Some(url) => url.into(),
                None => return Err("${remoteUrl} has no value: there is no remote".into()),
            },
            "changed" => self.changed_paths(&[ChangeKind::Added, ChangeKind::Modified])?,
            "added" => self.changed_paths(&[ChangeKind::Added])?,
            "modified" => self.changed_paths(&[ChangeKind::Modified])?,
            "deleted" => self.changed_paths(&[ChangeKind::Deleted])?,
            "query" => self.require_query(name)?.text().into(),
            "limit" => self.require_query(name)?.limit().into(),
            _ => {
                let valid_names = PLACEHOLDERS.join(", ");
                return Err(format!(
                    "${{{name}}} is not a placeholder; the placeholders are {valid_names}"
                ));
            }
        };
        Ok(value)
    }

    /// Returns a field of an earlier step's reply, or `None` if there is no such step or field. An
    /// empty `pointer` gives the whole reply: its JSON if it has any, and otherwise its text.
    fn reply_field(&self, step_index: usize, pointer: &str) -> Option<Value> {
        let reply = self.replies.get(step_index)?;
        match reply.field(pointer) {
            Some(field) => Some(field.clone()),
            None if pointer.is_empty() => Some(Value::String(reply.text.clone())),
            None => None,
        }
    }

    fn require_project(&self, placeholder_name: &str) -> Result<&Project, String> {
        self.project
            .as_ref()
            .ok_or_else(|| no_value_message(placeholder_name))
    }

    fn require_query(&self, placeholder_name: &str) -> Result<&Query, String> {
        self.query.ok_or_else(|| no_value_message(placeholder_name))
    }

    /// Returns a JSON list of the paths whose change has one of these `kinds`.
    fn changed_paths(&self, kinds: &[ChangeKind]) -> Result<Value, String> {
        let changes = self.request.checkout()?.changes();
        let paths: Vec<String> = changes
            .into_iter()
            .filter(|change| kinds.contains(&change.kind))
            .map(|change| change.path)
            .collect();
        Ok(Value::from(paths))
    }
}

fn no_value_message(placeholder_name: &str) -> String {
    format!("${{{placeholder_name}}} has no value in this operation")
}
