//! `test` with the example pack, and the help of every command.

use serde_json::json;

use crate::support::{Folder, event, object, repository};

fn example_pack() -> Folder {
    let mut folder = Folder::new();
    for directory in ["schemas/invoice", "schemas/triage", "fixtures/invoice", "fixtures/triage"] {
        for file in repository("examples").join(directory).read_dir().unwrap().map(Result::unwrap) {
            folder = folder
                .file(&format!("{directory}/{}", file.file_name().display()), std::fs::read(file.path()).unwrap());
        }
    }
    folder
}

const TEST: &str = "test fixtures --schemas schemas";

#[test]
fn the_example_pack_passes_and_fails_without_any_one_check() {
    let folder = example_pack();
    assert!(folder.run(TEST).ok().contains(" 0 failed"));
    let mut removed = 0;
    for (file, built_in) in
        [("schemas/invoice/checks.toml", "total.evidence"), ("schemas/triage/checks.toml", "evidence[].quote")]
    {
        let whole = std::fs::read_to_string(folder.path(file)).unwrap();
        // Abstentions only name what is counted: they give no verdict.
        let checks = whole.split("\n\n").filter(|block| block.starts_with("[fields") || block.starts_with("[[rules"));
        let header = format!("[fields.\"{built_in}\"]");
        let turned_off = format!("{header}\nevidence = false");
        let without_evidence = if whole.contains(&header) {
            whole.replace(&header, &turned_off)
        } else {
            format!("{whole}\n{turned_off}")
        };
        for changed in checks.map(|check| whole.replace(check, "")).chain([without_evidence]) {
            folder.write(file, &changed);
            assert_eq!(folder.run(TEST).status, 1, "the pack still passes with:\n{changed}");
            removed += 1;
        }
        folder.write(file, whole);
    }
    assert_eq!(removed, 12);
}

#[test]
fn a_negative_control_that_passes_fails_the_run() {
    let fixture = json!({ "event": event(&json!({ "output": {} })), "expect": { "outcome": "invalid", "facts": "inconclusive" } });
    let ran = Folder::with(object(json!({}))).file("wrong.json", fixture.to_string()).run("test .");
    assert_eq!(ran.status, 1);
    assert!(ran.out.contains("this negative control passed"), "{}", ran.out);
}

#[test]
fn no_fixtures_is_no_pass() {
    Folder::with(object(json!({}))).run("test .").refused(&["no fixtures"]);
    Folder::with(object(json!({})))
        .file("a.json", "{\"event\": {}}")
        .run("test .")
        .refused(&["a.json: not a fixture", "expect"]);
}

#[test]
fn every_command_has_an_example_and_completions() {
    let folder = Folder::new();
    let completions = folder.run("completions bash").ok();
    for command in
        <driftwatch::cli::Cli as clap::CommandFactory>::command().get_subcommands().map(clap::Command::get_name)
    {
        assert!(
            folder.run(&format!("{command} --help")).ok().contains(&format!("  driftwatch {command}")),
            "{command}"
        );
        assert!(completions.contains(command));
    }
}

#[test]
fn fixtures_may_lie_beside_their_schema() {
    let fixture =
        json!({ "event": event(&json!({ "output": {} })), "expect": { "outcome": "valid", "facts": "inconclusive" } });
    let folder = Folder::with(object(json!({}))).file("schemas/s/fixtures/a.json", fixture.to_string());
    assert!(folder.run("test schemas/s/fixtures --schemas schemas").ok().contains("1 passed"));
}

#[test]
fn a_check_whose_reader_left_does_not_pass() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let folder = Folder::with(object(json!({})));
    let ran = folder.command("lint --provider openai schemas").stdout(writer).output().unwrap();
    assert_eq!((ran.status.code(), ran.stderr), (Some(141), Vec::new()));
}
