//! Runs the real binary in a folder of its own, and reads what it prints.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub struct Folder(tempfile::TempDir);

pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{}{}", self.out, self.err);
        self.out
    }

    #[track_caller]
    pub fn refused(self, causes: &[&str]) -> String {
        assert_eq!(self.status, 2, "{}{}", self.out, self.err);
        for cause in causes {
            assert!(self.err.contains(cause), "no {cause:?} in: {}", self.err);
        }
        self.err
    }
}

impl Folder {
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        std::fs::create_dir(folder.path("schemas")).unwrap();
        folder
    }

    /// With the schema `s`, version 1.
    pub fn with(schema: Value) -> Self {
        Self::new().file("schemas/s/1.json", schema.to_string())
    }

    pub fn checks(self, toml: &str) -> Self {
        self.file("schemas/s/checks.toml", toml)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(name, content);
        self
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_driftwatch"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path()).env_clear();
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.run_with(arguments, &[])
    }

    pub fn run_with(&self, arguments: &str, variables: &[(&str, &str)]) -> Ran {
        let output = self.command(arguments).envs(variables.iter().copied()).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { status: output.status.code().expect("no signal"), out: text(output.stdout), err: text(output.stderr) }
    }

    pub fn scan_as(&self, format: &str, events: &[Value]) -> String {
        self.write("events", events.iter().map(|keys| format!("{}\n", event(keys))).collect::<String>());
        self.run(&format!("scan events --schemas schemas --format {format}")).ok()
    }

    pub fn scan(&self, events: &[Value]) -> Metrics {
        Metrics::parse(&self.scan_as("prometheus", events))
    }

    pub fn scan_outputs(&self, outputs: &[Value]) -> Metrics {
        self.scan(&outputs.iter().map(|output| json!({ "output": output })).collect::<Vec<_>>())
    }

    pub fn ledger(&self, events: &[Value]) -> Vec<Value> {
        self.scan_as("ledger", events).lines().map(|row| serde_json::from_str(row).unwrap()).collect()
    }

    /// Each event must get its `outcome`, or `outcome cause`.
    #[track_caller]
    pub fn assert_outcomes(&self, cases: &[(&str, Value)]) {
        let rows = self.ledger(&cases.iter().map(|(_, event)| event.clone()).collect::<Vec<_>>());
        assert_eq!(rows.len(), cases.len());
        for ((expected, event), row) in cases.iter().zip(rows) {
            let found = format!("{} {}", row["outcome"].as_str().unwrap(), row["cause"].as_str().unwrap_or_default());
            assert_eq!(found.trim(), *expected, "{event}");
        }
    }
}

/// An event of the schema `s`, version 1, unless the keys say otherwise.
pub fn event(keys: &Value) -> Value {
    let mut event = json!({ "schema": "s", "schema_version": 1 });
    event.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    event
}

/// An object schema with these properties, none required.
pub fn object(properties: Value) -> Value {
    json!({ "type": "object", "properties": properties })
}

pub struct Sample {
    pub name: String,
    pub labels: Vec<(String, String)>,
    pub value: f64,
}

impl Sample {
    pub fn label(&self, name: &str) -> &str {
        self.labels.iter().find(|(own, _)| own == name).map_or("", |(_, value)| value)
    }
}

pub struct Metrics(pub Vec<Sample>);

impl Metrics {
    pub fn parse(text: &str) -> Self {
        static LABEL: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new(r#"([a-z_]+)="((?:[^"\\]|\\.)*)""#).unwrap());
        let sample = |line: &str| {
            let (series, value) = line.rsplit_once(' ').unwrap();
            let labels = LABEL.captures_iter(series).map(|pair| (pair[1].to_owned(), pair[2].replace("\\\"", "\"")));
            Sample {
                name: series.split('{').next().unwrap().into(),
                labels: labels.collect(),
                value: value.parse().unwrap(),
            }
        };
        Self(text.lines().filter(|line| !line.starts_with('#')).map(sample).collect())
    }

    /// `name` is without `extraction_` or `driftwatch_`, and without `_total`.
    pub fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Sample> {
        self.0.iter().filter(move |sample| sample.name.split_once('_').unwrap().1.trim_end_matches("_total") == name)
    }

    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let chosen = self.named(name).filter(|sample| labels.iter().all(|(name, value)| sample.label(name) == *value));
        chosen.map(|sample| sample.value).sum()
    }

    /// The series above 0, summed over cohorts, as `label label=count, ...` in order.
    pub fn list(&self, name: &str) -> String {
        let mut sums: BTreeMap<String, f64> = BTreeMap::new();
        for sample in self.named(name).filter(|sample| sample.value > 0.0) {
            let own = sample.labels.iter().skip(if sample.name.starts_with("extraction") { 6 } else { 0 });
            *sums.entry(own.map(|(_, value)| value.as_str()).collect::<Vec<_>>().join(" ")).or_default() +=
                sample.value;
        }
        sums.iter().map(|(labels, sum)| format!("{labels}={sum}")).collect::<Vec<_>>().join(", ")
    }
}
