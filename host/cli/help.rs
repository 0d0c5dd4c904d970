//! The list of commands in `-h` and `--help`. clap has no headings for subcommands, so the list is written into
//! the help template.

use clap::CommandFactory;

use super::{Cli, rg, search};

/// A heading, and the names of the commands under it. The commands that exist only for users of 0.5 are in no
/// group, and only `docs/commands.md` describes them.
struct Group {
    heading: &'static str,
    /// The commands that `-h` lists.
    main_commands: &'static [&'static str],
    /// The commands that only `--help` adds.
    other_commands: &'static [&'static str],
}

const GROUPS: &[Group] = &[
    Group {
        heading: "Questions",
        main_commands: &[
            "search", "def", "refs", "callers", "callees", "ask", "find", "outline", "map",
            "impact", "history",
        ],
        other_commands: &["rg", "tags", "languages", "tools", "call"],
    },
    Group {
        heading: "Agents and editors",
        main_commands: &["setup", "serve", "lsp"],
        other_commands: &["install-rg", "uninstall-rg", "completion"],
    },
    Group {
        heading: "Indexes",
        main_commands: &["status", "sync", "install", "init", "plugin"],
        other_commands: &[
            "list",
            "providers",
            "claim",
            "unclaim",
            "remove",
            "install-repo",
            "uninstall-repo",
            "schedule",
            "unschedule",
            "watch",
            "hook",
        ],
    },
    Group {
        heading: "Maintenance",
        main_commands: &["doctor", "log", "uninstall"],
        other_commands: &["verify", "cleanup", "drain", "retry", "forget"],
    },
];

/// Returns the parser, with `search` and `rg` added so that help and completion include them.
pub fn parser_with_all_commands() -> clap::Command {
    Cli::command()
        .subcommand(search::clap_command())
        .subcommand(rg::clap_command())
}

/// Returns the parser whose help lists the commands in groups.
pub fn parser_with_help(is_short: bool) -> clap::Command {
    let command_list = format_command_list(is_short);
    let mut template =
        format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{command_list}Options:\n{{options}}");
    if is_short {
        template += "\n\n--help lists more commands, and COMMAND --help describes one.";
    }
    parser_with_all_commands().help_template(template)
}

fn format_command_list(is_short: bool) -> String {
    // The subcommands are deferred, so their summaries exist only after `build`.
    let mut parser = parser_with_all_commands();
    parser.build();

    let mut list = String::new();
    for group in GROUPS {
        let mut names = group.main_commands.to_vec();
        if !is_short {
            names.extend_from_slice(group.other_commands);
        }
        list += &format!("{}:\n", group.heading);
        for name in names {
            if let Some(command) = parser.find_subcommand(name) {
                let summary = command.get_about().unwrap_or_default();
                list += &format!("  {name:<16}{summary}\n");
            }
        }
        list += "\n";
    }
    list
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mcp::supervisor;

    #[test]
    fn the_groups_list_every_command_once_except_those_for_0_5() {
        let parser = parser_with_all_commands();
        let mut defined: Vec<&str> = parser
            .get_subcommands()
            .map(clap::Command::get_name)
            .collect();
        defined.sort_unstable();

        let mut listed = vec![
            supervisor::COMMAND,
            "extensions",
            "once",
            "unlock",
            "worktrees",
        ];
        for group in GROUPS {
            listed.extend_from_slice(group.main_commands);
            listed.extend_from_slice(group.other_commands);
        }
        listed.sort_unstable();

        assert_eq!(listed, defined);
    }
}
