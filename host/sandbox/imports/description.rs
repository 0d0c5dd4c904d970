//! The WIT interface `description`, whose methods a plugin calls to state its name, its tools and
//! the grants (permissions) that it needs. They all fill in the one `Host::manifest`, and so ignore
//! the handle that they are given.
//!
//! All of the text is untrusted, so its size is limited here.

use wasmtime::component::Resource;
use wasmtime::{Result, ensure, format_err};

use crate::config::pin::is_valid_name;
use crate::language_table::{LanguageSpec, NO_LANGUAGE};
use crate::log;
use crate::sandbox::bindings::codeindex::sync::description as wit;
use crate::sandbox::host::Host;
use crate::sandbox::{Grant, Manifest, Tool};

const MAX_GRANTS: usize = 64;
const MAX_IGNORED_SETTINGS: usize = 64;
const MAX_SETTING_NAME_BYTES: usize = 200;
const MAX_TOOLS: usize = 32;
const MAX_LANGUAGES: usize = 16;
const MAX_PATTERNS: usize = 256;
const MAX_PATTERN_BYTES: usize = 100;
const MAX_NAME_CHARS: usize = 200;
const MAX_VERSION_CHARS: usize = 40;
const MAX_SUMMARY_CHARS: usize = 200;

type ManifestHandle = Resource<wit::Manifest>;

impl wit::Host for Host {}

impl wit::HostManifest for Host {
    fn identify(
        &mut self,
        _: ManifestHandle,
        name: String,
        version: String,
        summary: String,
    ) -> Result<()> {
        self.manifest.name = truncate(&name, MAX_NAME_CHARS);
        self.manifest.version = truncate(&log::one_line(&version), MAX_VERSION_CHARS);
        self.manifest.summary = truncate(&log::one_line(&summary), MAX_SUMMARY_CHARS);
        Ok(())
    }

    fn set_index_version(&mut self, _: ManifestHandle, version: u32) -> Result<()> {
        self.manifest.index_version = version;
        Ok(())
    }

    fn ignore_setting(&mut self, _: ManifestHandle, name: String) -> Result<()> {
        let settings = &mut self.manifest.ignored_settings;
        ensure!(
            settings.len() < MAX_IGNORED_SETTINGS,
            "the plugin ignores more than {MAX_IGNORED_SETTINGS} settings"
        );
        ensure!(
            name.len() <= MAX_SETTING_NAME_BYTES,
            "the name of an ignored setting has more than {MAX_SETTING_NAME_BYTES} bytes"
        );
        settings.insert(name);
        Ok(())
    }

    fn share_data(&mut self, _: ManifestHandle) -> Result<()> {
        self.manifest.shares_data = true;
        Ok(())
    }

    fn read_changes_in_tools(&mut self, _: ManifestHandle) -> Result<()> {
        self.manifest.reads_changes_in_tools = true;
        Ok(())
    }

    fn combine_projects(&mut self, _: ManifestHandle) -> Result<()> {
        self.manifest.combines_projects = true;
        Ok(())
    }

    fn need_checkout(&mut self, _: ManifestHandle) -> Result<()> {
        add_needed_grant(&mut self.manifest, "checkout")
    }

    fn need_data(&mut self, _: ManifestHandle) -> Result<()> {
        add_needed_grant(&mut self.manifest, "data")
    }

    fn need_exact_search(&mut self, _: ManifestHandle) -> Result<()> {
        add_needed_grant(&mut self.manifest, "exact-search")
    }

    fn need_mcp(&mut self, _: ManifestHandle) -> Result<()> {
        add_needed_grant(&mut self.manifest, "mcp")
    }

    fn need_host(&mut self, _: ManifestHandle, host: String) -> Result<()> {
        add_needed_grant(&mut self.manifest, &format!("host:{host}"))
    }

    fn need_host_in_setting(&mut self, _: ManifestHandle, name: String) -> Result<()> {
        add_needed_grant(&mut self.manifest, &format!("host-in-setting:{name}"))
    }

    fn need_host_in_variable(&mut self, _: ManifestHandle, name: String) -> Result<()> {
        add_needed_grant(&mut self.manifest, &format!("host-in-variable:{name}"))
    }

    fn need_host_in_variable_with_port(
        &mut self,
        _: ManifestHandle,
        name: String,
        port: u16,
    ) -> Result<()> {
        add_needed_grant(
            &mut self.manifest,
            &format!("host-in-variable:{name}:{port}"),
        )
    }

    fn need_variable(&mut self, _: ManifestHandle, name: String) -> Result<()> {
        add_needed_grant(&mut self.manifest, &format!("env:{name}"))
    }

    fn add_tool(
        &mut self,
        _: ManifestHandle,
        name: String,
        description: String,
        schema: String,
        read_only: bool,
    ) -> Result<()> {
        let tools = &mut self.manifest.tools;
        ensure!(
            tools.len() < MAX_TOOLS,
            "it has more than {MAX_TOOLS} tools"
        );
        let tool = Tool::new(name, &description, &schema, read_only)
            .map_err(|error| format_err!(log::clean(&error)))?;
        ensure!(
            tools.iter().all(|other| other.name != tool.name),
            "it has two tools named {}",
            tool.name
        );
        tools.push(tool);
        Ok(())
    }

    fn compare_in_tool(&mut self, _: ManifestHandle, name: String) -> Result<()> {
        let tools = &mut self.manifest.tools;
        let Some(tool) = tools.iter_mut().find(|tool| tool.name == name) else {
            let name = truncate(&name, MAX_NAME_CHARS);
            wasmtime::bail!("it calls compare-in-tool for {name:?} before adding that tool");
        };
        ensure!(
            tool.property("rev").is_none(),
            "its tool {name} compares, so it must leave the argument rev to the host"
        );
        tool.compares = true;
        Ok(())
    }

    fn use_languages(&mut self, _: ManifestHandle) -> Result<()> {
        self.manifest.uses_languages = true;
        Ok(())
    }

    fn add_language(&mut self, _: ManifestHandle, name: String) -> Result<()> {
        let languages = &mut self.manifest.languages;
        ensure!(
            languages.len() < MAX_LANGUAGES,
            "it has more than {MAX_LANGUAGES} languages"
        );
        ensure!(
            is_valid_name(&name) && name != NO_LANGUAGE,
            "{:?} is not a valid name for a language",
            truncate(&name, MAX_NAME_CHARS)
        );
        ensure!(
            languages.iter().all(|other| other.name != name),
            "it has two languages named {name}"
        );
        languages.push(LanguageSpec {
            name,
            ..LanguageSpec::default()
        });
        Ok(())
    }

    fn add_pattern(
        &mut self,
        _: ManifestHandle,
        language: String,
        pattern: wit::FilePattern,
    ) -> Result<()> {
        let spec = declared_language(&mut self.manifest, &language)?;
        ensure!(
            spec.patterns().len() < MAX_PATTERNS,
            "{language} has more than {MAX_PATTERNS} patterns"
        );
        let (list, text) = match pattern {
            wit::FilePattern::FileName(name) => (&mut spec.file_names, name),
            wit::FilePattern::Interpreter(program) => (&mut spec.interpreters, program),
            wit::FilePattern::Extension(extension) => {
                (&mut spec.extensions, normalize_extension(&extension))
            }
            wit::FilePattern::SharedExtension(extension) => {
                (&mut spec.shared_extensions, normalize_extension(&extension))
            }
        };
        let is_plain = !text.contains(['/', '*']) && !text.contains(log::is_unprintable);
        ensure!(
            is_plain && (1..=MAX_PATTERN_BYTES).contains(&text.len()),
            "the pattern {:?} of {language} must have 1 to {MAX_PATTERN_BYTES} bytes, and no / or *",
            truncate(&text, MAX_NAME_CHARS)
        );
        list.push(text);
        Ok(())
    }

    fn accept_large_files(&mut self, _: ManifestHandle, language: String) -> Result<()> {
        declared_language(&mut self.manifest, &language)?.accepts_large_files = true;
        Ok(())
    }

    fn drop(&mut self, handle: ManifestHandle) -> Result<()> {
        self.drop_handle(handle)
    }
}

/// Adds a grant to `manifest.needs`. The grant is given in its text form, since parsing that form
/// also validates the host or name in it.
fn add_needed_grant(manifest: &mut Manifest, grant_text: &str) -> Result<()> {
    ensure!(
        manifest.needs.len() < MAX_GRANTS,
        "it asks for more than {MAX_GRANTS} grants"
    );
    let grant = grant_text
        .parse::<Grant>()
        .map_err(|error| format_err!(log::clean(&error)))?;
    manifest.needs.insert(grant);
    Ok(())
}

fn declared_language<'a>(manifest: &'a mut Manifest, name: &str) -> Result<&'a mut LanguageSpec> {
    match manifest.languages.iter_mut().find(|spec| spec.name == name) {
        Some(spec) => Ok(spec),
        None => Err(format_err!(
            "it uses the language {:?} before add-language",
            truncate(name, MAX_NAME_CHARS)
        )),
    }
}

/// Returns `rb` for `.RB`.
fn normalize_extension(extension: &str) -> String {
    extension.trim_start_matches('.').to_ascii_lowercase()
}

fn truncate(text: &str, max_chars: usize) -> String {
    text.chars().take(max_chars).collect()
}
