//! Shell scripts: sh, Bash and Bats, and as much of ksh and zsh as is like Bash.
//!
//! The grammar fails on much valid quoting, and takes the `$prefix` of `${path#$prefix}` for plain
//! text. So `lexer` reads the words and finds the uses, strings and comments. The grammar gets a
//! text with simple words, and finds the structure: functions, assignments and syntax errors.

mod lexer;
mod recovery;
mod redirections;
mod rules;
mod simplify;
mod variables;
mod words;

use language_kit::{Facts, Language, ParseError, Plugin, Source};

use rules::GRAMMAR;

pub static PLUGIN: Plugin = Plugin {
    name: "shell",
    version: env!("CARGO_PKG_VERSION"),
    summary: "Shell scripts",
    languages: &[Language {
        extensions: &["sh", "bash", "bats", "ksh", "zsh"],
        file_names: &[
            ".bash_aliases",
            ".bash_login",
            ".bash_logout",
            ".bash_profile",
            ".bashrc",
            ".envrc",
            ".kshrc",
            ".profile",
            ".zlogin",
            ".zlogout",
            ".zprofile",
            ".zshenv",
            ".zshrc",
            "APKBUILD",
            "PKGBUILD",
        ],
        interpreters: &["sh", "ash", "bash", "bats", "dash", "ksh", "zsh"],
        ..Language::new("shell", parse)
    }],
};
language_kit::export!(PLUGIN);

fn parse(source: &Source) -> Result<Facts, ParseError> {
    let text = source.text;
    let script = lexer::read_script(text);
    let tree = GRAMMAR.build_tree(&simplify::simplify(text, &script.tokens))?;
    // The offsets are the same in both texts, so the names can be read from the real one.
    let mut facts = GRAMMAR.facts(&tree, text)?;
    facts
        .symbols
        .extend(variables::global_variables(&tree, text));
    facts.append(script.facts);
    if facts.has_errors() {
        recovery::add_missing_functions(text, &script.tokens, &mut facts.symbols);
    }
    Ok(facts)
}
