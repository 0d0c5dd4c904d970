//! Converts between the names of markup and files, such as `my-button`, and those of scripts.

use std::ops::Range;

use language_kit::{Facts, RenamedUse, text};

/// The elements of HTML, SVG and Vue. Vue takes any other tag for a component.
const ELEMENTS: &str = "a abbr address animate animateMotion animateTransform area article aside \
    audio b base bdi bdo blockquote body br button canvas caption circle cite clipPath code col \
    colgroup component data datalist dd defs del desc details dfn dialog div dl dt ellipse em \
    embed fieldset figcaption figure filter footer foreignObject form g h1 h2 h3 h4 h5 h6 head \
    header hgroup hr html i iframe image img input ins kbd label legend li line linearGradient \
    link main map mark marker mask math menu meta metadata meter nav noscript object ol optgroup \
    option output p path pattern picture polygon polyline pre progress q radialGradient rect rp \
    rt ruby s samp script search section select set slot small source span stop strong style sub \
    summary sup svg switch symbol table tbody td template text textPath textarea tfoot th thead \
    time title tr track tspan u ul use var video view wbr";

pub fn is_element(tag_name: &[u8]) -> bool {
    ELEMENTS.split(' ').any(|name| name.as_bytes() == tag_name)
}

/// Returns the name of the component that a file defines, or `None` if no code could spell it.
pub fn component_name(path: &str) -> Option<String> {
    let mut parts = path.rsplit('/');
    let (mut stem, _extension) = parts.next()?.rsplit_once('.')?;
    if stem.eq_ignore_ascii_case("index") {
        stem = parts.next()?;
    }
    let name = pascal_case(stem.replace('.', "-").as_bytes());
    if text::leading_identifier(name.as_bytes())? != name.as_bytes() {
        return None;
    }
    Some(name)
}

/// Turns `my-button` into `myButton`.
pub fn camel_case(name: &[u8]) -> String {
    let mut converted = String::new();
    let mut starts_word = false;
    for character in String::from_utf8_lossy(name).chars() {
        if character == '-' {
            starts_word = true;
        } else if starts_word {
            converted.push(character.to_ascii_uppercase());
            starts_word = false;
        } else {
            converted.push(character);
        }
    }
    converted
}

/// Turns `my-button` into `MyButton`.
pub fn pascal_case(name: &[u8]) -> String {
    let mut converted = camel_case(name);
    if let Some(first_letter) = converted.get_mut(..1) {
        first_letter.make_ascii_uppercase();
    }
    converted
}

/// Records that `text[range]` uses `name`, however it is spelled there. Does nothing if `name` is
/// not an identifier.
pub fn add_use(text: &[u8], facts: &mut Facts, range: Range<usize>, name: String) {
    if text::leading_identifier(name.as_bytes()) != Some(name.as_bytes()) {
        return;
    }
    if &text[range.clone()] == name.as_bytes() {
        facts.uses.push(range);
    } else {
        facts.renamed_uses.push(RenamedUse { range, name });
    }
}

/// Records `my-name` as a use of `myName`.
pub fn add_camel_case_use(text: &[u8], facts: &mut Facts, range: Range<usize>) {
    let name = camel_case(&text[range.clone()]);
    add_use(text, facts, range, name);
}
