//! The two resources that carry *facts*, such as a file's definitions: `source-file`, to which a
//! language adds them, and `fact-reader`, from which a provider gets them.

use wasmtime::Result;
use wasmtime::component::Resource;

use crate::sandbox::bindings::codeindex::sync::{facts as wit, files, source_files};
use crate::sandbox::fact_reader::FactReader;
use crate::sandbox::facts::Facts;
use crate::sandbox::host::Host;
use crate::sandbox::limits::LimitExceeded;

/// The facts of a file may take this many times its size. The densest real code needs about 50.
const MAX_FACT_BYTES_PER_TEXT_BYTE: usize = 64;
/// What the facts of any file may take on top of that.
const BASE_FACT_BYTES: usize = 64 << 10;
/// The limit for even the largest file, since the provider must hold the facts too.
const MAX_FACT_BYTES: usize = 64 << 20;
const MAX_NAME_BYTES: usize = 4096;

type FileHandle = Resource<source_files::SourceFile>;
type ReaderHandle = Resource<FactReader>;

impl wit::Host for Host {}

impl source_files::Host for Host {}

impl source_files::HostSourceFile for Host {
    fn language(&mut self, _: FileHandle) -> Result<String> {
        Ok(self.source_file.language.clone())
    }

    fn path(&mut self, _: FileHandle) -> Result<String> {
        Ok(self.source_file.path.clone())
    }

    fn text(&mut self, _: FileHandle) -> Result<Vec<u8>> {
        Ok(self.source_file.text.clone())
    }

    fn is_guess(&mut self, _: FileHandle) -> Result<bool> {
        Ok(self.source_file.is_guess)
    }

    fn add_texts(&mut self, _: FileHandle, texts: Vec<String>) -> Result<()> {
        self.source_file.fact_bytes += texts.iter().map(String::len).sum::<usize>();
        append(self, texts, |facts| &mut facts.texts)
    }

    fn wants_links(&mut self, _: FileHandle) -> Result<bool> {
        Ok(self.source_file.wants_links)
    }

    fn set_rules(&mut self, _: FileHandle, rules: wit::NameRules) -> Result<()> {
        check_name_length("family", &rules.family)?;
        self.source_file.facts.rules = Some(rules);
        Ok(())
    }

    fn set_package_name(&mut self, _: FileHandle, name: String) -> Result<()> {
        check_name_length("package", &name)?;
        self.source_file.facts.package_name = Some(name);
        Ok(())
    }

    fn add_definitions(&mut self, _: FileHandle, definitions: Vec<wit::Definition>) -> Result<()> {
        append(self, definitions, |facts| &mut facts.definitions)
    }

    fn add_bases(&mut self, _: FileHandle, bases: Vec<wit::Base>) -> Result<()> {
        append(self, bases, |facts| &mut facts.bases)
    }

    fn add_imports(&mut self, _: FileHandle, imports: Vec<wit::ImportClause>) -> Result<()> {
        append(self, imports, |facts| &mut facts.imports)
    }

    fn add_bindings(&mut self, _: FileHandle, bindings: Vec<wit::Binding>) -> Result<()> {
        append(self, bindings, |facts| &mut facts.bindings)
    }

    fn add_uses(&mut self, _: FileHandle, uses: Vec<wit::NameUse>) -> Result<()> {
        append(self, uses, |facts| &mut facts.uses)
    }

    fn add_regions(&mut self, _: FileHandle, regions: Vec<wit::Region>) -> Result<()> {
        append(self, regions, |facts| &mut facts.regions)
    }

    fn drop(&mut self, handle: FileHandle) -> Result<()> {
        self.drop_handle(handle)
    }
}

fn check_name_length(what: &str, name: &str) -> Result<()> {
    if name.len() > MAX_NAME_BYTES {
        let reason = format!("the name of the file's {what} has more than {MAX_NAME_BYTES} bytes");
        return Err(LimitExceeded::new(reason).into());
    }
    Ok(())
}

/// Appends `items` to the list that `select_list` chooses. Fails if the file's facts grow too large.
fn append<T>(
    host: &mut Host,
    items: Vec<T>,
    select_list: fn(&mut Facts) -> &mut Vec<T>,
) -> Result<()> {
    let file = &mut host.source_file;
    file.fact_bytes += size_of_val(items.as_slice());
    let max_bytes_for_size = BASE_FACT_BYTES + MAX_FACT_BYTES_PER_TEXT_BYTE * file.text.len();
    if file.fact_bytes > max_bytes_for_size.min(MAX_FACT_BYTES) {
        let reason = format!(
            "the plugin's facts take more than {MAX_FACT_BYTES_PER_TEXT_BYTE} times the file's size, or {} MiB",
            MAX_FACT_BYTES >> 20
        );
        return Err(LimitExceeded::new(reason).into());
    }
    select_list(&mut file.facts).extend(items);
    Ok(())
}

impl files::HostFactReader for Host {
    async fn next(
        &mut self,
        reader: ReaderHandle,
    ) -> Result<Option<(files::File, files::ParseStatus)>> {
        self.table.get_mut(&reader)?.next_file().await
    }

    fn texts(&mut self, reader: ReaderHandle) -> Result<Vec<String>> {
        Ok(self.table.get(&reader)?.facts.texts.clone())
    }

    fn rules(&mut self, reader: ReaderHandle) -> Result<Option<wit::NameRules>> {
        Ok(self.table.get(&reader)?.facts.rules.clone())
    }

    fn package_name(&mut self, reader: ReaderHandle) -> Result<Option<String>> {
        Ok(self.table.get(&reader)?.facts.package_name.clone())
    }

    fn definitions(&mut self, reader: ReaderHandle) -> Result<Vec<wit::Definition>> {
        Ok(self.table.get(&reader)?.facts.definitions.clone())
    }

    fn bases(&mut self, reader: ReaderHandle) -> Result<Vec<wit::Base>> {
        Ok(self.table.get(&reader)?.facts.bases.clone())
    }

    fn imports(&mut self, reader: ReaderHandle) -> Result<Vec<wit::ImportClause>> {
        Ok(self.table.get(&reader)?.facts.imports.clone())
    }

    fn bindings(&mut self, reader: ReaderHandle) -> Result<Vec<wit::Binding>> {
        Ok(self.table.get(&reader)?.facts.bindings.clone())
    }

    fn uses(&mut self, reader: ReaderHandle) -> Result<Vec<wit::NameUse>> {
        Ok(self.table.get(&reader)?.facts.uses.clone())
    }

    fn regions(&mut self, reader: ReaderHandle) -> Result<Vec<wit::Region>> {
        Ok(self.table.get(&reader)?.facts.regions.clone())
    }

    fn drop(&mut self, reader: ReaderHandle) -> Result<()> {
        self.open_readers -= 1;
        self.table.delete(reader)?;
        Ok(())
    }
}
