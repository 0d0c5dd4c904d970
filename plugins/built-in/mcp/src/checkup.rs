//! Whether a server works, and has the tools that its entry names.

use crate::recipe::Recipe;
use crate::{Request, Runner, Setback, Settings, text};

pub fn run(request: &Request) -> Result<String, Setback> {
    let settings = Settings::parse(&request.settings())?;
    let tools = &settings.tools;
    let mut runner = Runner::open(request, &settings, None)?;
    let in_project = request.project().is_some();
    let mut summary = match (&tools.health, &tools.status) {
        (Some(health), _) => runner.read(health, false).map(|_| "reachable")?,
        (None, Some(status)) if in_project || matches!(status, Recipe::Tool(_)) => {
            runner.read(status, in_project).map(|_| "reachable")?
        }
        _ => "it starts; no health or status tool could be called",
    }
    .to_owned();
    let listed = runner.session.list_tools().unwrap_or_default();
    let unlisted = |recipe| {
        Vec::from_iter(
            names(recipe)
                .into_iter()
                .filter(|name| !listed.is_empty() && !listed.contains(name)),
        )
    };
    // Some servers hide tools that work, so an unlisted update tool is called to find out. The call
    // has no path, so it indexes nothing.
    for name in unlisted(&tools.update) {
        if let Some(refusal) = runner
            .refusal_of(&name)
            .filter(|refusal| text::says_no_such_tool(refusal, &name))
        {
            return Err(Setback::Broken(format!(
                "the server rejects tools.update {name}: {refusal}; it lists {}",
                listed.join(", ")
            )));
        }
    }
    for name in [&tools.index, &tools.list, &tools.remove, &tools.search]
        .into_iter()
        .flatten()
        .flat_map(unlisted)
    {
        if let Some(meant) = listed
            .iter()
            .find(|other| strsim::damerau_levenshtein(other, &name) <= 2)
        {
            return Err(Setback::Broken(format!(
                "the server has no tool {name}; did you mean {meant}?"
            )));
        }
        summary += &format!("; it does not list the tool {name}");
    }
    Ok(summary)
}

fn names(recipe: &Recipe) -> Vec<String> {
    match recipe {
        Recipe::Tool(name) => vec![name.clone()],
        Recipe::Step(step) => vec![step.tool.clone()],
        Recipe::List(list) => list.iter().flat_map(names).collect(),
    }
}
