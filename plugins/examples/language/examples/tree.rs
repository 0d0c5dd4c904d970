//! Prints a file's syntax tree: `cargo run --example tree FILE`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).ok_or("name a file")?;
    let text = std::fs::read(&path).map_err(|error| format!("{path}: {error}"))?;
    let tree = language_kit::describe_tree(&grammar::LANGUAGE.into(), &text)?;
    println!("{tree}");
    Ok(())
}
