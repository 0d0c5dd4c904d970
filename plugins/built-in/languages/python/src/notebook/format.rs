//! Finds the cells and the language in the JSON of a notebook, in format 4.

use std::ops::Range;

use language_kit::ParseError;

use super::json::JsonReader;

pub struct Notebook {
    pub cells: Vec<Cell>,
    /// The range of the name of the kernel's language.
    pub language: Option<Range<usize>>,
}

#[derive(Default)]
pub struct Cell {
    /// If not, the cell is Markdown or raw text.
    pub is_code: bool,
    /// The JSON strings, without their quotes, that make up the cell's text.
    pub source: Vec<Range<usize>>,
}

fn not_a_notebook() -> ParseError {
    ParseError::Failed("not a notebook in format 4".into())
}

pub fn read_notebook(text: &[u8]) -> Result<Notebook, ParseError> {
    let mut reader = JsonReader::new(text);
    let mut cells = None;
    let mut language = None;
    reader.expect(b'{')?;
    while let Some(key) = reader.next_key()? {
        match key {
            b"cells" if reader.accept(b'[') => cells = Some(read_cells(&mut reader, text)?),
            b"metadata" if reader.accept(b'{') => language = read_language(&mut reader)?,
            _ => reader.skip_value()?,
        }
    }
    reader.expect_end()?;
    let cells = cells.ok_or_else(not_a_notebook)?;
    Ok(Notebook { cells, language })
}

/// Reads the rest of the array of cells.
fn read_cells(reader: &mut JsonReader, text: &[u8]) -> Result<Vec<Cell>, ParseError> {
    let mut cells = Vec::new();
    while reader.next_item(b']')? {
        let mut cell = Cell::default();
        reader.expect(b'{')?;
        while let Some(key) = reader.next_key()? {
            match key {
                b"cell_type" => cell.is_code = &text[reader.read_string()?] == b"code",
                b"source" if reader.peek() == Some(b'"') => cell.source.push(reader.read_string()?),
                b"source" if reader.accept(b'[') => {
                    while reader.next_item(b']')? {
                        cell.source.push(reader.read_string()?);
                    }
                }
                _ => reader.skip_value()?,
            }
        }
        cells.push(cell);
    }
    Ok(cells)
}

/// Reads the rest of the notebook's metadata, and returns the language that it names.
fn read_language(reader: &mut JsonReader) -> Result<Option<Range<usize>>, ParseError> {
    let mut of_kernel = None;
    let mut of_last_run = None;
    while let Some(key) = reader.next_key()? {
        match key {
            b"kernelspec" if reader.accept(b'{') => of_kernel = read_member(reader, b"language")?,
            b"language_info" if reader.accept(b'{') => of_last_run = read_member(reader, b"name")?,
            _ => reader.skip_value()?,
        }
    }
    Ok(of_kernel.or(of_last_run))
}

/// Reads the rest of an object, and returns the string that has `wanted_key`, unless it is empty.
fn read_member(
    reader: &mut JsonReader,
    wanted_key: &[u8],
) -> Result<Option<Range<usize>>, ParseError> {
    let mut value = None;
    while let Some(key) = reader.next_key()? {
        if key == wanted_key && reader.peek() == Some(b'"') {
            value = Some(reader.read_string()?);
        } else {
            reader.skip_value()?;
        }
    }
    Ok(value.filter(|string| !string.is_empty()))
}
