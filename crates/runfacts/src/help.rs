//! The top-level help, with the commands in groups, and shell completions.

use std::fmt::Write as _;
use std::io::Write as _;

use clap::Command;
use clap::builder::styling::Styles;

/// A command that is in none of them is listed under "Other".
const GROUPS: &[(&str, &[&str])] = &[
    ("Start", &["demo", "serve", "relay", "import"]),
    ("Investigate", &["overview", "search", "drill", "tail", "runs", "run", "task", "conversation"]),
    ("Actions and evidence", &["actions", "action", "receipts", "settle", "evidence"]),
    ("Analyse", &["stats", "ask", "map", "compare", "releases", "sql", "export"]),
    ("Respond", &["alerts", "objectives", "silence", "stop", "label", "review"]),
    ("Telemetry", &["health", "doctor", "sampling"]),
    ("Privacy", &["privacy", "content", "uses", "retention", "hold", "erase", "erasures"]),
    ("Administer", &["key", "audit", "backup", "restore", "migrate"]),
    ("Integrate", &["mcp", "completions"]),
];

const EXIT_CODES: &str = "0 done, 1 failed, 2 wrong usage, 4 not found, 5 refused, 6 unreachable";

/// clap lists subcommands under one heading, so the list is written here.
pub fn grouped(command: Command) -> Command {
    let styles = Styles::default();
    let (header, literal) = (styles.get_header(), styles.get_literal());
    let shown: Vec<&Command> = command.get_subcommands().filter(|one| !one.is_hide_set()).collect();
    let names: Vec<&str> = shown.iter().map(|one| one.get_name()).collect();
    let is_grouped = |name: &&str| GROUPS.iter().any(|(_, names)| names.contains(name));
    let others: Vec<&str> = names.iter().copied().filter(|name| !is_grouped(name)).collect();
    let width = names.iter().map(|name| name.len()).max().unwrap_or(0);
    // clap wraps what is wider than 100 columns, and without an indent.
    let (indent, columns) = (" ".repeat(width + 4), crate::show::Page::new().width.min(100));

    let mut list = String::new();
    for (title, names) in GROUPS.iter().copied().chain([("Other", &others[..])]) {
        let members: Vec<_> =
            names.iter().filter_map(|name| shown.iter().find(|one| one.get_name() == *name)).collect();
        if !members.is_empty() {
            _ = writeln!(list, "{header}{title}:{header:#}");
        }
        for one in &members {
            let about = one.get_about().map(ToString::to_string).unwrap_or_default();
            let about = textwrap::wrap(&about, columns - indent.len()).join(&format!("\n{indent}"));
            _ = writeln!(list, "  {literal}{:width$}{literal:#}  {about}", one.get_name());
        }
        list.extend((!members.is_empty()).then_some('\n'));
    }
    let ending = format!("`runfacts COMMAND --help` lists a command's flags.\nExit codes: {EXIT_CODES}.");
    let template = format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{header}Options:{header:#}\n{{options}}");
    command.help_template(template + "{after-help}").after_help(ending)
}

#[derive(clap::Args)]
pub struct Completions {
    /// The shell to complete in
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> anyhow::Result<()> {
        // The generator would offer hidden commands too, and panics if its writer fails, as a closed pipe does.
        let (all, mut script) = (<crate::Cli as clap::CommandFactory>::command(), Vec::new());
        let shown = all.get_subcommands().filter(|one| !one.is_hide_set()).cloned();
        let mut command = Command::new("runfacts").version(env!("CARGO_PKG_VERSION")).subcommands(shown);
        clap_complete::generate(self.shell, &mut command, "runfacts", &mut script);
        Ok(std::io::stdout().write_all(&script)?)
    }
}
