//! The committed man pages, completions and schemas are those that the binary prints.
//! `UPDATE_GENERATED=1 cargo test generated` rewrites them.

use std::path::Path;

use crate::support::Sandbox;

pub const COMMANDS: [&str; 11] = [
    "list", "info", "diag", "bench", "stress", "report", "check", "fit", "watch", "doctor",
    "generate",
];
pub const DOCUMENTS: [&str; 6] = ["report", "fleet", "check", "fit", "plan", "sample"];

#[test]
#[cfg_attr(windows, ignore = "the pages name Unix's defaults")]
fn committed_files_are_current() {
    let completions = [
        ("bash", "devtool.bash"),
        ("zsh", "_devtool"),
        ("fish", "devtool.fish"),
        ("powershell", "_devtool.ps1"),
    ];
    let mut files = vec![("man".to_owned(), "man/devtool.1".to_owned())];
    for (shell, file) in completions {
        files.push((shell.to_owned(), format!("completions/{file}")));
    }
    for command in COMMANDS {
        files.push((format!("man {command}"), format!("man/devtool-{command}.1")));
    }
    for kind in DOCUMENTS {
        files.push((format!("schema {kind}"), format!("schema/{kind}.schema.json")));
    }
    for (topic, file) in files {
        let printed = Sandbox::new().run(&format!("generate {topic}")).exits(0).stdout;
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(&file);
        if std::env::var_os("UPDATE_GENERATED").is_some() {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(&path, &printed).unwrap();
        }
        assert!(
            std::fs::read_to_string(path).is_ok_and(|committed| committed == printed),
            "{file} is out of date; run with UPDATE_GENERATED=1"
        );
    }
}

#[test]
fn every_command_has_a_page_and_examples() {
    let help = Sandbox::new().run("--help").exits(0).stdout;
    let listed =
        help.split("Commands:\n").nth(1).unwrap().lines().take_while(|line| !line.is_empty());
    let listed: Vec<_> = listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name))
        .collect();
    assert_eq!(listed, COMMANDS);
    for command in COMMANDS {
        Sandbox::new()
            .run(&format!("{command} --help"))
            .exits(0)
            .prints(&format!("Examples: devtool {command}"));
    }
}
