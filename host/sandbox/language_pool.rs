//! Parses files with the language plugins, for any number of threads at once.
//!
//! A plugin is loaded when the first file needs it. All instances share one memory budget. Whatever a
//! plugin does, the worst result is that a file has no facts.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, RwLock};

use anyhow::Result;

use super::Plugin;
use super::facts::{
    Facts, FileParser, ModuleFiles, ModuleQuery, ParseOptions, ParseOutcome, SourceFile,
};
use super::language_instance::{LanguageInstance, ParseFailure};
use super::limits::{EpochTicker, MemoryBudget};
use crate::language_table::{Candidate, Language, LanguageMatcher, MAX_FIRST_LINE_BYTES};
use crate::log::{Level, ProviderLog};
use crate::{built_in, error};

/// An instance's memory never shrinks, so an instance that has grown past this is not used again.
const MAX_IDLE_MEMORY_BYTES: u64 = 32 << 20;
/// A plugin gets no more files once this many have timed out, unless it has finished at least as many.
/// One that hangs on every file would otherwise use up the provider's own time.
const MAX_TIMEOUTS: u32 = 3;

/// Compiles the plugin of a language, or reads it from the cache.
pub type LoadLanguage = Box<dyn Fn(&Language) -> Result<Arc<Plugin>> + Send + Sync>;

pub struct LanguagePool {
    matcher: Arc<LanguageMatcher>,
    load: LoadLanguage,
    /// The key is `Language::plugin`.
    slots: HashMap<String, PluginSlot>,
    budget: MemoryBudget,
    /// Each thread that parses holds this for reading, unless it needs the whole budget.
    budget_lock: RwLock<()>,
    ticker: Mutex<Option<EpochTicker>>,
}

/// The state of one plugin.
#[derive(Default)]
struct PluginSlot {
    /// The error completes "the file is …".
    plugin: OnceLock<Result<Arc<Plugin>, String>>,
    idle_instances: Mutex<Vec<LanguageInstance>>,
    /// Whether an instance has failed to start even with the whole budget.
    cannot_start: AtomicBool,
    /// Whether `find-module` has failed. It is not called again, since each call might hang.
    cannot_find_modules: AtomicBool,
    timed_out_files: AtomicU32,
    finished_files: AtomicU32,
}

impl PluginSlot {
    fn hangs_too_often(&self) -> bool {
        let timed_out = self.timed_out_files.load(Ordering::Relaxed);
        timed_out >= MAX_TIMEOUTS && timed_out > self.finished_files.load(Ordering::Relaxed)
    }
}

/// One file, and the language to try on it.
struct Attempt<'a> {
    path: &'a str,
    text: &'a [u8],
    language: &'a Language,
    is_guess: bool,
    options: ParseOptions,
}

impl FileParser for LanguagePool {
    fn is_source(&self, path: &str, read_start: &dyn Fn() -> Vec<u8>) -> bool {
        // A guess, from an extension that several kinds of file have, can be confirmed only by parsing the text.
        let candidates = self.matcher.candidates(path, read_start);
        candidates.iter().any(|candidate| !candidate.is_guess)
    }

    fn parse(&self, path: &str, bytes: &[u8], options: ParseOptions) -> ParseOutcome {
        let text = decode_if_utf16(bytes);
        let read_start = || text[..text.len().min(MAX_FIRST_LINE_BYTES)].to_vec();
        for Candidate { name, is_guess } in self.matcher.candidates(path, read_start) {
            let Some(language) = self.matcher.table.find(name) else {
                return ParseOutcome::Refused(format!(
                    "in {name} by the config's `languages`, but no plugin reads {name}"
                ));
            };
            if bytes.len() as u64 > options.max_bytes && !language.spec.accepts_large_files {
                return ParseOutcome::Skipped;
            }
            let attempt = Attempt {
                path,
                text: &text,
                language,
                is_guess,
                options,
            };
            match self.parse_with_language(&attempt) {
                ParseOutcome::NoLanguage => {}
                outcome => return outcome,
            }
        }
        ParseOutcome::NoLanguage
    }

    /// After a failure, the module is unknown. Its names then match by name, and no use is lost.
    fn find_module(&self, query: ModuleQuery) -> ModuleFiles {
        let Some(language) = self.matcher.table.find(&query.language) else {
            return ModuleFiles::Unknown;
        };
        let slot = &self.slots[&language.plugin];
        if language.unusable_reason.is_some() || slot.cannot_find_modules.load(Ordering::Relaxed) {
            return ModuleFiles::Unknown;
        }
        let Ok(plugin) = slot.plugin.get_or_init(|| self.load_and_log(language)) else {
            return ModuleFiles::Unknown;
        };

        let context = format!(
            "cannot find the module {} of {}",
            query.name, query.importer
        );
        let _shared = self.budget_lock.read();
        let cause =
            match self.with_instance(plugin, language, |instance| instance.find_module(query)) {
                Ok(Ok(files)) => return files,
                Ok(Err(ParseFailure::Fault(details))) => details,
                Ok(Err(_)) => "the plugin ran out of time or memory".into(),
                Err(failure) => format!("{failure:#}"),
            };
        slot.cannot_find_modules.store(true, Ordering::Relaxed);
        log_error(language, &format!("{context}: {cause}"));
        ModuleFiles::Unknown
    }
}

impl LanguagePool {
    pub fn new(matcher: Arc<LanguageMatcher>, max_memory_bytes: u64, load: LoadLanguage) -> Self {
        let mut slots = HashMap::new();
        for language in &matcher.table.languages {
            slots.insert(language.plugin.clone(), PluginSlot::default());
        }
        Self {
            matcher,
            load,
            slots,
            budget: MemoryBudget::new(max_memory_bytes),
            budget_lock: RwLock::default(),
            ticker: Mutex::default(),
        }
    }

    fn parse_with_language(&self, attempt: &Attempt) -> ParseOutcome {
        let language = attempt.language;
        let name = plugin_name(language);
        if let Some(reason) = &language.unusable_reason {
            return ParseOutcome::Refused(format!("not parsed, since {reason}"));
        }
        let slot = &self.slots[&language.plugin];
        let plugin = match slot.plugin.get_or_init(|| self.load_and_log(language)) {
            Ok(plugin) => plugin,
            Err(reason) => return ParseOutcome::NotTried(reason.clone()),
        };
        if slot.cannot_start.load(Ordering::Relaxed) {
            return ParseOutcome::NotTried(see_log(name, "cannot start"));
        }
        if slot.hangs_too_often() {
            return ParseOutcome::Failed(format!(
                "not parsed, since the plugin {name} hung on most files"
            ));
        }

        let result = match self.run_within_budget(plugin, attempt) {
            Ok(result) => result,
            Err(failure) => {
                slot.cannot_start.store(true, Ordering::Relaxed);
                log_error(language, &format!("cannot start the plugin: {failure:#}"));
                return ParseOutcome::NotTried(see_log(name, "cannot start"));
            }
        };
        if let Err(ParseFailure::TimedOut(_)) = result {
            slot.timed_out_files.fetch_add(1, Ordering::Relaxed);
        } else {
            slot.finished_files.fetch_add(1, Ordering::Relaxed);
        }
        match result {
            Ok(facts) => ParseOutcome::Parsed {
                language: language.spec.name.clone(),
                facts: Box::new(facts),
            },
            Err(failure) => report_failure(attempt, failure),
        }
    }

    fn load_and_log(&self, language: &Language) -> Result<Arc<Plugin>, String> {
        (self.load)(language).map_err(|failure| {
            log_error(language, &error::format_with_remedy(&failure));
            see_log(plugin_name(language), "cannot be loaded")
        })
    }

    /// Parses the file beside the other threads. If memory runs out, parses it again with the whole
    /// budget to itself, so that the result does not depend on what the other threads were doing.
    ///
    /// The outer error is a failure to start an instance.
    fn run_within_budget(
        &self,
        plugin: &Plugin,
        attempt: &Attempt,
    ) -> Result<Result<Facts, ParseFailure>> {
        let shared = self.budget_lock.read();
        let result = self.run(plugin, attempt);
        drop(shared);
        let may_lack_memory = matches!(result, Err(_) | Ok(Err(ParseFailure::OutOfMemory)));
        if !may_lack_memory {
            return result;
        }

        let _exclusive = self.budget_lock.write();
        for slot in self.slots.values() {
            lock(&slot.idle_instances).clear();
        }
        self.run(plugin, attempt)
    }

    fn run(&self, plugin: &Plugin, attempt: &Attempt) -> Result<Result<Facts, ParseFailure>> {
        let file = SourceFile {
            language: attempt.language.spec.name.clone(),
            path: attempt.path.into(),
            text: attempt.text.into(),
            is_guess: attempt.is_guess,
            wants_links: attempt.options.wants_links,
            ..SourceFile::default()
        };
        self.with_instance(plugin, attempt.language, |instance| {
            instance.parse(file, attempt.options.max_time)
        })
    }

    /// Runs `call` on an idle or a new instance. Fails if none can be started.
    fn with_instance<T>(
        &self,
        plugin: &Plugin,
        language: &Language,
        call: impl FnOnce(&mut LanguageInstance) -> T,
    ) -> Result<T> {
        let idle_instances = &self.slots[&language.plugin].idle_instances;
        let idle_instance = lock(idle_instances).pop();
        let mut instance = match idle_instance {
            Some(instance) => instance,
            None => self.start_instance(plugin, language)?,
        };
        let result = call(&mut instance);
        if instance.is_reusable(MAX_IDLE_MEMORY_BYTES) {
            lock(idle_instances).push(instance);
        }
        Ok(result)
    }

    fn start_instance(&self, plugin: &Plugin, language: &Language) -> Result<LanguageInstance> {
        // The pool has a ticker of its own, since its threads may outlive the provider's call.
        let mut ticker = lock(&self.ticker);
        if ticker.is_none() {
            *ticker = Some(EpochTicker::start(plugin.instance_pre.engine())?);
        }
        drop(ticker);
        LanguageInstance::start(plugin, plugin_name(language), &self.budget)
    }
}

/// Logs the details of a failure, and returns it in the few words that a gap has room for.
fn report_failure(attempt: &Attempt, failure: ParseFailure) -> ParseOutcome {
    let name = plugin_name(attempt.language);
    let (details, reason) = match failure {
        ParseFailure::OtherLanguage => return ParseOutcome::NoLanguage,
        ParseFailure::Refused(reason) if reason.is_empty() => {
            return ParseOutcome::Refused(format!("refused by the plugin {name}"));
        }
        ParseFailure::Refused(reason) => return ParseOutcome::Refused(reason),
        ParseFailure::TimedOut(timeout) => (
            format!("timed out after {} s", timeout.as_secs()),
            format!("not parsed, since the plugin {name} hung"),
        ),
        ParseFailure::OutOfMemory => (
            "the plugin went over the provider's memory limit (maxMemoryMb)".into(),
            format!("not parsed, since the plugin {name} ran out of memory (maxMemoryMb)"),
        ),
        ParseFailure::Fault(details) => (details, see_log(name, "failed")),
    };
    log_error(attempt.language, &format!("{}: {details}", attempt.path));
    ParseOutcome::Failed(reason)
}

fn see_log(plugin_name: &str, what_happened: &str) -> String {
    format!("not parsed, since the plugin {plugin_name} {what_happened}; the log says why")
}

fn log_error(language: &Language, message: &str) {
    ProviderLog::new(plugin_name(language)).write_host_message(Level::Error, message);
}

fn plugin_name(language: &Language) -> &str {
    match built_in::by_id(&language.plugin) {
        Some(built_in) => built_in.name,
        None => &language.plugin,
    }
}

/// Converts `bytes` to UTF-8 if they start with a UTF-16 byte-order mark. The mark is converted too.
pub fn decode_if_utf16(bytes: &[u8]) -> Cow<'_, [u8]> {
    match encoding_rs::Encoding::for_bom(bytes) {
        Some((encoding, _)) if encoding != encoding_rs::UTF_8 => {
            let (text, _has_errors) = encoding.decode_without_bom_handling(bytes);
            Cow::Owned(text.into_owned().into_bytes())
        }
        _ => Cow::Borrowed(bytes),
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
