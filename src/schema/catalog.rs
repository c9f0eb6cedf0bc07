//! The schema directory: `<schema>/<version>.json`, with checks beside.

use std::collections::{BTreeMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::{Checks, Plan, Source};

const SHARED_CHECKS: &str = "checks.toml";

#[derive(Clone, Default)]
pub struct Catalog(BTreeMap<String, BTreeMap<String, Arc<Plan>>>);

impl Catalog {
    pub fn load(directory: &Path) -> Result<Self> {
        let mut catalog = Self::default();
        let mut loose = None;
        for entry in entries(directory)? {
            if entry.is_dir() && !name(&entry).starts_with('_') {
                catalog.load_versions(&entry, directory)?;
            } else if is_json(&entry) {
                loose = Some(entry);
            } else {
                ensure!(!name(&entry).contains(SHARED_CHECKS), unread(&entry));
            }
        }
        if let (Some(file), 0) = (loose, catalog.iter().count()) {
            let layout = directory.join("<schema>/<version>.json");
            bail!("{}: a schema's file belongs at {}", file.display(), layout.display());
        }
        Ok(catalog)
    }

    fn load_versions(&mut self, folder: &Path, directory: &Path) -> Result<()> {
        let files = entries(folder)?;
        let read_checks =
            |path: &PathBuf| if files.binary_search(path).is_ok() { Checks::read(path) } else { Ok(Checks::default()) };
        let shared_path = folder.join(SHARED_CHECKS);
        let shared = read_checks(&shared_path)?;
        let mut used = HashSet::from([shared_path.clone()]);
        for file in files.iter().filter(|file| is_json(file)) {
            let source = Source::read(file, directory)?;
            if source.only_defines() {
                continue;
            }
            let own_path = file.with_extension(SHARED_CHECKS);
            let own = read_checks(&own_path)?;
            let plan = Plan::compile(&source, &shared.with(&own))?;
            own.ensure_they_apply(&own_path, &[&plan.fields])?;
            self.insert(&name(folder), &name(&file.with_extension("")), plan);
            used.insert(own_path);
        }
        // Windows's Notepad adds `.txt` to a name.
        let looks_meant = |file: &&PathBuf| {
            [".toml", ".yaml", ".yml", ".toml.txt", ".json.txt"].iter().any(|end| name(file).ends_with(end))
        };
        if let Some(file) = files.iter().filter(|file| !used.contains(*file)).find(looks_meant) {
            bail!(unread(file));
        }
        if !files.iter().any(|file| is_json(file)) {
            for deeper in json_files(folder)? {
                let only_defines = Source::read(&deeper, directory).is_ok_and(|source| source.only_defines());
                ensure!(only_defines, "{}; other files go in a folder whose name starts with `_`", unread(&deeper));
            }
        }
        let versions = self.0.get(&name(folder)).into_iter().flat_map(BTreeMap::values);
        shared.ensure_they_apply(&shared_path, &versions.map(|plan| &plan.fields).collect::<Vec<_>>())
    }

    pub fn insert(&mut self, schema: &str, version: &str, plan: Plan) {
        self.0.entry(schema.into()).or_default().insert(version.into(), Arc::new(plan));
    }

    pub fn has_schema(&self, schema: &str) -> bool {
        self.0.contains_key(schema)
    }

    pub fn plan(&self, schema: &str, version: &str) -> Option<&Arc<Plan>> {
        self.0.get(schema)?.get(version)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, &Plan)> {
        self.0.iter().flat_map(|(schema, versions)| {
            versions.iter().map(move |(version, plan)| (schema.as_str(), version.as_str(), &**plan))
        })
    }
}

fn unread(file: &Path) -> String {
    let layout = "a schema is <schema>/<version>.json, with its checks.toml or <version>.checks.toml beside it";
    format!("{}: this file would not be read; {layout}", file.display())
}

/// A schema directory that is loaded again when it changes.
pub struct Directory {
    path: PathBuf,
    loaded: u64,
    seen: u64,
}

impl Directory {
    pub fn open(path: &Path) -> Result<(Self, Catalog)> {
        let mut directory = Self { path: path.to_owned(), loaded: 0, seen: 0 };
        let catalog = directory.reload()?;
        Ok((directory, catalog))
    }

    pub fn reload(&mut self) -> Result<Catalog> {
        self.loaded = self.fingerprint();
        Catalog::load(&self.path)
    }

    /// True once it differs from what was last loaded and has not changed since the last call: a copy may be half done.
    pub fn has_changed(&mut self) -> bool {
        let now = self.fingerprint();
        std::mem::replace(&mut self.seen, now) == now && now != self.loaded
    }

    /// Follows links, so it sees a Kubernetes volume's swap. A directory that cannot be listed has a print of its own.
    fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for file in files_under(&self.path, 0).unwrap_or_default() {
            let stamp = file.metadata().ok().map(|meta| {
                use std::os::unix::fs::MetadataExt;
                (meta.len(), meta.ino(), meta.ctime(), meta.ctime_nsec())
            });
            (file, stamp).hash(&mut hasher);
        }
        hasher.finish()
    }
}

/// The JSON files under a directory, or the file itself.
pub fn json_files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    Ok(files_under(path, 0)?.into_iter().filter(|file| is_json(file)).collect())
}

fn files_under(directory: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    // Links may form a loop.
    const MAX_DEPTH: usize = 6;
    let mut files = Vec::new();
    for entry in entries(directory)? {
        if entry.is_dir() && depth < MAX_DEPTH {
            files.extend(files_under(&entry, depth + 1)?);
        } else {
            files.push(entry);
        }
    }
    Ok(files)
}

/// In name order, without hidden ones such as a Kubernetes volume's `..data`.
fn entries(directory: &Path) -> Result<Vec<PathBuf>> {
    let listed = directory.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = listed.with_context(|| format!("cannot list {}", directory.display()))?;
    entries.retain(|entry| !name(entry).starts_with('.'));
    entries.sort();
    Ok(entries)
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}
