//! Loads what the resolver needs of the project: symbols from the index, facts from the languages, and
//! the files of modules. Each is loaded once in a call, and counts towards a budget of work.
//!
//! The budget counts work and not time, so the same question always gets the same answer.

use std::rc::Rc;

use guest::facts::{self, Detail, ModuleFiles, ParseStatus};
use guest::paths::ProjectFolders;
use guest::{Checkout, Content, PluginError};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Definition, Entity, File, ParsedSource};
use crate::index::{self, Fields, Index, IndexedFile};

/// The work that one question may take, in units of a document's weight. Parsing one unit takes about
/// two microseconds.
const BUDGET: u32 = 1_000_000;
/// What looking up one name costs for each segment of the index.
const LOOKUP_COST_PER_SEGMENT: u32 = 10;
/// What loading the symbols of one file costs, beside one unit for every few of them.
const LOAD_COST: u32 = 10;
const SYMBOLS_PER_UNIT: u32 = 8;
const FIND_MODULE_COST: u32 = 100;

pub struct Project {
    pub index: Index,
    pub folders: ProjectFolders,
    checkout: Rc<Checkout>,
    max_parsed_bytes: u64,
    budget_left: u32,
    has_run_out: bool,
    /// The first error from the index. Until `check` is called, what could not be read counts as absent.
    error: Option<PluginError>,
    files_by_path: FxHashMap<String, Rc<File>>,
    /// By `File::id`. `None` for a file that could not be parsed, or has changed.
    sources: FxHashMap<usize, Option<Rc<ParsedSource>>>,
    definitions_by_name: FxHashMap<String, Rc<[Definition]>>,
    extensions_by_name: FxHashMap<String, Rc<[Definition]>>,
    members_by_name: FxHashMap<String, Option<Vec<Definition>>>,
    users_by_name_hash: FxHashMap<u64, Rc<[IndexedFile]>>,
    /// By the importer's `id`, and the module's name.
    modules: FxHashMap<(usize, String), Entity>,
}

impl Project {
    pub fn new(
        index: Index,
        checkout: Rc<Checkout>,
        folders: ProjectFolders,
        max_parsed_bytes: u64,
    ) -> Self {
        Self {
            index,
            folders,
            checkout,
            max_parsed_bytes,
            budget_left: BUDGET,
            has_run_out: false,
            error: None,
            files_by_path: FxHashMap::default(),
            sources: FxHashMap::default(),
            definitions_by_name: FxHashMap::default(),
            extensions_by_name: FxHashMap::default(),
            members_by_name: FxHashMap::default(),
            users_by_name_hash: FxHashMap::default(),
            modules: FxHashMap::default(),
        }
    }

    /// Takes `cost` from the budget. Returns false, now and from now on, if there is not enough left.
    pub fn spend(&mut self, cost: u32) -> bool {
        match self.budget_left.checked_sub(cost) {
            Some(left) if !self.has_run_out => self.budget_left = left,
            _ => self.has_run_out = true,
        }
        !self.has_run_out
    }

    /// Returns whether some uses have been left unresolved for lack of budget.
    pub fn has_run_out(&self) -> bool {
        self.has_run_out
    }

    /// Fails if the index could not be read at any point.
    pub fn check(&mut self) -> Result<(), PluginError> {
        self.error.take().map_or(Ok(()), Err)
    }

    fn keep_error<T: Default>(&mut self, result: Result<T, PluginError>) -> T {
        result.unwrap_or_else(|error| {
            self.error.get_or_insert(error);
            T::default()
        })
    }

    /// Returns the file with its symbols.
    pub fn file(&mut self, indexed: IndexedFile) -> Rc<File> {
        if let Some(file) = self.files_by_path.get(&indexed.document.path) {
            return file.clone();
        }
        let stored = self.index.symbols(&indexed);
        let file = Rc::new(File {
            id: self.files_by_path.len(),
            stored: self.keep_error(stored),
            project_folder: self.folders.folder_of(&indexed.document.path).into(),
            indexed,
        });
        self.files_by_path.insert(file.path().into(), file.clone());
        file
    }

    pub fn file_at(&mut self, path: &str) -> Option<Rc<File>> {
        if let Some(file) = self.files_by_path.get(path) {
            return Some(file.clone());
        }
        let files = self.index.files_within(path);
        let mut files = self.keep_error(files).into_iter();
        let indexed = files.find(|file| file.document.path == path)?;
        Some(self.file(indexed))
    }

    /// Returns every definition of `name`, except for aliases and fields. A common name has thousands of
    /// fields, which are only ever looked for in one type. Returns `None` once the budget has run out.
    pub fn definitions(&mut self, name: &str) -> Option<Rc<[Definition]>> {
        if let Some(definitions) = self.definitions_by_name.get(name) {
            return Some(definitions.clone());
        }
        if !self.spend(LOOKUP_COST_PER_SEGMENT * self.index.segment_count() as u32) {
            return None;
        }

        let found = self.index.definitions(name, Fields::Excluded);
        let mut definitions = Vec::new();
        for (indexed, positions) in self.keep_error(found) {
            if !self.spend(LOAD_COST + indexed.summary.symbol_count / SYMBOLS_PER_UNIT) {
                return None;
            }
            let file = self.file(indexed);
            for position in positions {
                if (position as usize) < file.symbols().len() {
                    definitions.push(file.definition(position as usize));
                }
            }
        }
        let definitions: Rc<[Definition]> = definitions.into();
        self.definitions_by_name
            .insert(name.into(), definitions.clone());
        Some(definitions)
    }

    /// Returns the blocks that add members to any type of this name. The list may be incomplete once the
    /// budget has run out.
    pub fn extensions(&mut self, type_name: &str) -> Rc<[Definition]> {
        if let Some(blocks) = self.extensions_by_name.get(type_name) {
            return blocks.clone();
        }
        let mut blocks = Vec::new();
        for file in self.files_with_use(index::name_hash(type_name.as_bytes())) {
            for (position, symbol) in file.symbols().iter().enumerate() {
                if symbol.kind.extends_type() && symbol.name == type_name {
                    blocks.push(file.definition(position));
                }
            }
        }
        let blocks: Rc<[Definition]> = blocks.into();
        self.extensions_by_name
            .insert(type_name.into(), blocks.clone());
        blocks
    }

    /// Returns the files whose imports count in other files too, as C#'s `global using` does.
    pub fn files_with_global_imports(&mut self) -> Vec<Rc<File>> {
        self.files_with_use(index::GLOBAL_IMPORT_HASH)
    }

    /// Returns the files that use a name, or none if there are more than `limit`.
    pub fn few_files_with_use(&mut self, name_hash: u64, limit: usize) -> Vec<Rc<File>> {
        let users = self.users(name_hash);
        if users.len() > limit {
            return Vec::new();
        }
        self.load_all(&users)
    }

    pub fn files_with_both_names(&mut self, first: &str, second: &str) -> Vec<Rc<File>> {
        let mut paths = FxHashSet::default();
        let users_of_first = self.users(index::name_hash(first.as_bytes()));
        for user in users_of_first.iter() {
            paths.insert(&user.document.path);
        }
        let mut users = self.users(index::name_hash(second.as_bytes())).to_vec();
        users.retain(|user| paths.contains(&user.document.path));
        self.load_all(&users)
    }

    /// Returns the members that have this name, fields included. Returns `None` if they are in more than `limit`
    /// files.
    pub fn few_members(&mut self, name: &str, limit: usize) -> Option<Vec<Definition>> {
        if let Some(members) = self.members_by_name.get(name) {
            return members.clone();
        }
        let mut members = None;
        let found = self.index.definitions(name, Fields::Included);
        let files: Vec<IndexedFile> = self
            .keep_error(found)
            .into_iter()
            .map(|(file, _positions)| file)
            .collect();
        if files.len() <= limit {
            let mut definitions = Vec::new();
            for file in self.load_all(&files) {
                definitions.extend(file.definitions_of(name));
            }
            definitions.retain(|definition| definition.owner_name().is_some());
            members = Some(definitions);
        }
        self.members_by_name.insert(name.into(), members.clone());
        members
    }

    fn files_with_use(&mut self, name_hash: u64) -> Vec<Rc<File>> {
        let users = self.users(name_hash);
        self.load_all(&users)
    }

    /// Returns the files that use a name, without their symbols.
    fn users(&mut self, name_hash: u64) -> Rc<[IndexedFile]> {
        if let Some(users) = self.users_by_name_hash.get(&name_hash) {
            return users.clone();
        }
        if !self.spend(LOOKUP_COST_PER_SEGMENT * self.index.segment_count() as u32) {
            return Rc::default();
        }
        let found = self.index.uses(name_hash);
        let users: Rc<[IndexedFile]> = self
            .keep_error(found)
            .into_iter()
            .map(|(file, _offsets)| file)
            .collect();
        self.users_by_name_hash.insert(name_hash, users.clone());
        users
    }

    /// Loads as many of the files as the budget allows.
    fn load_all(&mut self, indexed_files: &[IndexedFile]) -> Vec<Rc<File>> {
        let mut files = Vec::new();
        for indexed in indexed_files {
            let is_loaded = self.files_by_path.contains_key(&indexed.document.path);
            if !is_loaded
                && !self.spend(LOAD_COST + indexed.summary.symbol_count / SYMBOLS_PER_UNIT)
            {
                break;
            }
            files.push(self.file(indexed.clone()));
        }
        files
    }

    /// Returns the file with its facts. Returns `None` if it cannot be parsed, if it has changed since it
    /// was indexed, or if the budget has run out.
    pub fn source(&mut self, file: &Rc<File>) -> Option<Rc<ParsedSource>> {
        if !self.sources.contains_key(&file.id) {
            self.parse_all(std::slice::from_ref(file));
        }
        self.sources.get(&file.id)?.clone()
    }

    /// Returns whether `source` would return at once for this file.
    pub fn has_parsed(&self, indexed: &IndexedFile) -> bool {
        let file = self.files_by_path.get(&indexed.document.path);
        file.is_some_and(|file| self.sources.contains_key(&file.id))
    }

    /// Parses as many of the files as the budget allows, on every core.
    pub fn parse_all(&mut self, files: &[Rc<File>]) {
        let mut wanted = Vec::new();
        let mut paths = Vec::new();
        for file in files {
            if self.sources.contains_key(&file.id) {
                continue;
            }
            if !file.indexed.summary.status.is_parsed() {
                self.sources.insert(file.id, None);
            } else if self.spend(file.indexed.document.weight) {
                wanted.push(file);
                paths.push(file.path().to_owned());
            }
        }
        if paths.is_empty() {
            return;
        }

        let any_size = u64::MAX;
        let parsed_files = facts::read_all(
            &self.checkout,
            &paths,
            any_size,
            self.max_parsed_bytes,
            Detail::WithLinks,
        );
        for (file, parsed) in wanted.into_iter().zip(parsed_files) {
            let mut source = None;
            if let (Content::Text(bytes), ParseStatus::Parsed(language)) =
                (parsed.content, parsed.status)
                && guest::files::checksum(&bytes) == file.indexed.document.checksum
            {
                let text = guest::files::decode_if_utf16(bytes);
                source = Some(Rc::new(ParsedSource::new(
                    file.clone(),
                    language,
                    text,
                    parsed.facts,
                )));
            }
            self.sources.insert(file.id, source);
        }
    }

    /// Asks the importer's language what a module's name means.
    pub fn find_module(&mut self, importer: &ParsedSource, name: &str) -> Entity {
        let key = (importer.file.id, name.to_owned());
        if let Some(module) = self.modules.get(&key) {
            return module.clone();
        }
        if !self.spend(FIND_MODULE_COST) {
            return Entity::Unknown;
        }
        let module = match self
            .checkout
            .find_module(&importer.language, importer.file.path(), name)
        {
            ModuleFiles::Files(paths) if !paths.is_empty() => Entity::Module(paths.into()),
            ModuleFiles::External => Entity::External(name.into()),
            ModuleFiles::Files(_) | ModuleFiles::Unknown => Entity::Unknown,
        };
        self.modules.insert(key, module.clone());
        module
    }
}
