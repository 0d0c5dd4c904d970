//! Narrows a provider's ranked hits to the paths that were asked for. The provider ranks the whole
//! project, so it is asked for more until enough of them are left.

use camino::Utf8Path;

use super::Scope;
use crate::places;
use crate::sandbox::Hit;

const MOST_ASKED_FOR: u32 = 1000;

pub struct Narrowed {
    pub hits: Vec<Hit>,
    /// Set if hits under those paths may have been missed.
    pub warning: Option<String>,
}

/// `hits` answer a question for `limit` of them. `ask` gives None if the provider fails.
pub fn narrow(mut hits: Vec<Hit>, scopes: &[&Scope], limit: u32, ask: impl Fn(u32) -> Option<Vec<Hit>>) -> Narrowed {
    let mut asked = limit;
    loop {
        let mut kept: Vec<_> = hits.iter().filter_map(|hit| in_scope(hit, scopes)).collect();
        let (got, is_enough) = (hits.len(), kept.len() >= limit as usize || kept.len() == hits.len());
        let may_have_more = got >= asked as usize;
        if !is_enough && may_have_more && asked < MOST_ASKED_FOR {
            asked = asked.saturating_mul(10).clamp(100, MOST_ASKED_FOR);
            if let Some(more) = ask(asked).filter(|more| more.len() > got) {
                hits = more;
                continue;
            }
        }
        // A backend may have a cap of its own, so finding none is never taken for certain.
        let is_in_doubt = !is_enough && (may_have_more || kept.is_empty());
        let provider = &scopes[0].target.provider;
        let warning = format!(
            "{provider} ranks the whole project, and only {} of its best {got} hits are in the paths asked for",
            kept.len()
        );
        kept.truncate(limit as usize);
        return Narrowed { hits: kept, warning: is_in_doubt.then_some(warning) };
    }
}

/// The hit as it is shown. One without a path is in every scope.
fn in_scope(hit: &Hit, scopes: &[&Scope]) -> Option<Hit> {
    let Some(path) = &hit.path else { return Some(hit.clone()) };
    let path = in_project(path, &scopes[0].target.project);
    let shown = scopes.iter().find_map(|scope| scope.show(&path))?;
    Some(Hit { path: Some(shown.to_string_lossy().into()), ..hit.clone() })
}

/// Backends write `./a`, `b/../a`, absolute paths and `file:` URLs.
fn in_project(path: &str, project: &Utf8Path) -> String {
    let from_url =
        url::Url::parse(path).ok().filter(|url| url.scheme() == "file").and_then(|url| url.to_file_path().ok());
    let path = places::lexical(&project.join(from_url.as_deref().and_then(Utf8Path::from_path).unwrap_or(path.into())));
    path.strip_prefix(project).unwrap_or(&path).as_str().into()
}
