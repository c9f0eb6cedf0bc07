//! Settings: their sources, their errors and their secrets.

use serde_json::json;

use crate::support::{Folder, Metrics};

#[test]
fn flags_beat_variables_which_beat_the_file() {
    let folder = Folder::new()
        .file("events", "{}")
        .file("a.toml", "mapping.schema = 'const:toml'")
        .file("a.YML", "schemas:\nmapping:\n  schema: const:yaml");
    let schema = |flags: &str, variables: &[(&str, &str)]| {
        let metrics =
            Metrics::parse(&folder.run_with(&format!("scan events --format prometheus {flags}"), variables).ok());
        metrics.named("results").next().unwrap().label("schema").to_owned()
    };
    let variable = [("DRIFTWATCH_MAPPING__SCHEMA", "const:1.10"), ("DRIFTWATCH_PORT", "tcp://set-by-kubernetes")];
    assert_eq!([schema("--config a.toml", &[]), schema("--config a.YML", &[])], ["toml", "yaml"]);
    assert_eq!(schema("--config a.toml", &variable), "1.10");
    assert_eq!(schema("--config a.toml --map schema=const:flag", &variable), "flag");
}

#[test]
fn an_existing_topic_is_mapped_by_pointers_and_constants() {
    let body = json!({ "meta": { "a/b": ["x", "invoice"] }, "model": "m", "choices": [{ "message": { "content": "{}" } }], "tries": 2 });
    let flags = "--map schema=/meta/a~1b/1 --map response=message --map repair=/tries --map valid=const:true";
    let folder = Folder::new().file("events", body.to_string());
    let metrics = Metrics::parse(
        &folder
            .run_with(&format!("scan events --format prometheus {flags}"), &[("DRIFTWATCH_ENVIRONMENT", "test")])
            .ok(),
    );
    assert_eq!(
        metrics.sum("results", &[("schema", "invoice"), ("model", "m"), ("environment", "test"), ("outcome", "valid")]),
        1.0
    );
    assert_eq!(metrics.list("repair_retries"), "=2");
}

#[test]
fn an_unknown_key_or_a_bad_value_stops_the_start_with_the_keys_name() {
    for (file, key) in [
        ("brokres = 'x'", "brokres"),
        ("limits.serie = 1", "serie"),
        ("limits.series = 'many'", "limits.series"),
        ("limits.series = -1", "limits.series"),
        ("drain_timeout = 30", "drain_timeout"),
        ("from = 'yesterday'", "from"),
        ("listen = '9746'", "listen"),
        ("topics = ['a b']", "topics"),
        ("commit_when = 'never'", "`commit_when`: unknown variant `never`, expected `scraped` or `counted`"),
        ("kafka.'bootstrap.servers' = 'a:1'", "give it as `brokers`"),
        ("kafka.'group.id' = 'a'", "give it as `group`"),
        ("kafka.'sasl.password' = 123", "sasl.password"),
        ("mapping.shema = '/a'", "mapping.shema"),
        ("mapping.schema = 'a.b'", "mapping.schema"),
        ("kafka.'enable.auto.commit' = true", "enable.auto.commit"),
    ] {
        let listen = if key == "listen" { "" } else { "--listen 127.0.0.1:0" };
        Folder::new().file("c.toml", file).run(&format!("run --config c.toml {listen}")).refused(&[key]);
    }
    Folder::new().run_with("run", &[("DRIFTWATCH_GRUOP", "x")]).refused(&["gruop"]);
}

#[test]
fn no_error_shows_a_secret() {
    for (name, file, flags) in [
        ("c.toml", "[kafka]\n'sasl.password' = \"hunter2", ""),
        ("c.toml", "[kafka]\n'sasl.password' = hunter2", ""),
        ("c.yml", "kafka:\n  sasl.password: [hunter2]", ""),
        ("c.yml", "kafka:\n  sasl.password: \"hunter2", ""),
        ("c.toml", "[kafka]\n'sasl.pasword' = 'hunter2'", ""),
        ("c.toml", "[kafka_files]\n'sasl.password' = 'hunter2'", ""),
        ("c.yml", "sasl.password=hunter2", ""),
        ("c.yml", "kafka:\n  sasl.password: {hunter2}", ""),
        ("c.toml", "", "-X sasl.password:hunter2"),
        ("c.toml", "", "-X sasl.password:hunter2=="),
        ("c.toml", "", "-X security.protocol=hunter2"),
    ] {
        let said = Folder::new()
            .file(name, file)
            .run(&format!("run --listen 127.0.0.1:0 --config {name} {flags}"))
            .refused(&[]);
        assert!(!said.contains("hunter2"), "{said}");
    }
}
