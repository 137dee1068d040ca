//! The rules of docs/architecture.md that the compiler does not enforce.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::{self, Visit};

use crate::support::Sandbox;

/// Each may import only those before it.
const LAYERS: &str = "error statistics sync units testing text device report host backend memory \
                      dispatch bench judge doctor fit process worker executor supervisor render \
                      output runner cli";

/// A module's path, such as `bench::engine`. The crate's root is empty.
type Module = String;

/// What the rules need to know of one source file. Its unit tests are left out.
#[derive(Default)]
struct Source {
    /// The module being read: the file's own, or one written inside it.
    scope: Vec<String>,
    paths: BTreeSet<Vec<String>>,
    strings: Vec<String>,
    wildcards: usize,
}

impl Source {
    fn add_path(&mut self, segments: Vec<String>) {
        let mut path = self.scope.clone();
        for segment in segments {
            match &*segment {
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                "self" => {}
                _ => path.push(segment),
            }
        }
        self.paths.insert(path);
    }

    fn add_use(&mut self, before: &[String], tree: &syn::UseTree) {
        let with = |name: &syn::Ident| [before, &[name.to_string()]].concat();
        match tree {
            syn::UseTree::Path(path) => self.add_use(&with(&path.ident), &path.tree),
            syn::UseTree::Name(name) => self.add_path(with(&name.ident)),
            syn::UseTree::Rename(name) => self.add_path(with(&name.ident)),
            syn::UseTree::Glob(_) => self.add_path(before.to_vec()),
            syn::UseTree::Group(group) => group.items.iter().for_each(|t| self.add_use(before, t)),
        }
    }
}

impl Visit<'_> for Source {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        if module.ident != "tests" {
            self.scope.push(module.ident.to_string());
            visit::visit_item_mod(self, module);
            self.scope.pop();
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.add_path(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    /// `pub(in path)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_lit_str(&mut self, text: &syn::LitStr) {
        self.strings.push(text.value());
    }

    fn visit_expr_match(&mut self, expression: &syn::ExprMatch) {
        let mut patterns = Source::default();
        expression.arms.iter().for_each(|arm| patterns.visit_pat(&arm.pat));
        let is_closed_set =
            |path: &Vec<String>| ["Number", "Kernel", "MemoryOp"].contains(&&*path[0]);
        let is_wildcard =
            |arm: &syn::Arm| matches!(arm.pat, syn::Pat::Wild(_)) && arm.guard.is_none();
        if patterns.paths.iter().any(is_closed_set) && expression.arms.iter().any(is_wildcard) {
            self.wildcards += 1;
        }
        visit::visit_expr_match(self, expression);
    }
}

fn read_directory(directory: &Path, scope: &[String], sources: &mut BTreeMap<Module, Source>) {
    for path in directory.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        // `host` takes one of these files as its `platform`.
        let name = if name == "linux" { "platform".to_owned() } else { name };
        let mut scope = scope.to_vec();
        scope.extend((name != "mod" && name != "lib").then(|| name.clone()));
        if name == "tests" || name == "main" {
            continue;
        } else if path.is_dir() {
            read_directory(&path, &scope, sources);
        } else if path.extension().unwrap() == "rs" {
            let mut source = Source { scope, ..Source::default() };
            source.visit_file(&syn::parse_file(&std::fs::read_to_string(path).unwrap()).unwrap());
            sources.insert(source.scope.join("::"), source);
        }
    }
}

fn sources() -> BTreeMap<Module, Source> {
    let mut sources = BTreeMap::new();
    read_directory(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[], &mut sources);
    assert!(sources.len() > 100);
    sources
}

/// For each file, the other files that it names.
fn imports() -> BTreeMap<Module, BTreeSet<Module>> {
    let sources = sources();
    let file_of = |path: &Vec<String>| {
        let mut starts = (0..=path.len()).rev().map(|len| path[..len].join("::"));
        starts.find(|start| sources.contains_key(start)).unwrap()
    };
    let mut imports = BTreeMap::new();
    for (module, source) in &sources {
        let others = source.paths.iter().map(file_of).filter(|other| other != module);
        imports.insert(module.clone(), others.collect::<BTreeSet<_>>());
    }
    assert!(imports["bench::engine::tuner"].contains("bench::engine::sampler"));
    imports
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut left = imports();
    // A file that imports none of the rest, or that none of them imports, is in no circle.
    while let Some(free) = left.keys().find(|module| {
        !left[*module].iter().any(|other| left.contains_key(other))
            || !left.values().any(|others| others.contains(*module))
    }) {
        left.remove(&free.clone());
    }
    assert_eq!(Vec::from_iter(left.keys()), [""; 0]);
}

#[test]
fn imports_run_one_way() {
    let rank = |module: &str| {
        let top = module.split("::").next();
        LAYERS.split_whitespace().position(|layer| Some(layer) == top).expect(module)
    };
    for (module, others) in imports().iter().filter(|(module, _)| !module.is_empty()) {
        for other in others {
            let is_downward = rank(other) <= rank(module);
            let knows_a_test = module.starts_with("bench::engine")
                && other.starts_with("bench")
                && !other.starts_with("bench::engine");
            let knows_a_backend = other.starts_with("backend") && rank(module) > rank("dispatch");
            assert!(is_downward && !knows_a_test && !knows_a_backend, "{module} imports {other}");
        }
    }
}

#[test]
fn kernels_and_number_types_are_matched_without_a_wildcard() {
    for (module, source) in sources() {
        assert_eq!(source.wildcards, 0, "{module}");
    }
}

#[test]
fn only_its_family_names_a_test() {
    let completions = Sandbox::new().run("generate bash").exits(0).stdout;
    let offered = completions.lines().find(|line| line.contains("bandwidth.copy")).unwrap();
    // `disk` is also a kind of device, `all` a group of them, and `stress` a command.
    let mut names: Vec<&str> = offered.split('"').nth(1).unwrap().split(' ').collect();
    names.retain(|name| !["all", "disk", "stress"].contains(name));
    for (module, source) in sources().iter().filter(|(m, _)| !m.starts_with("bench::families")) {
        let named = source.strings.iter().find(|text| names.contains(&text.as_str()));
        assert_eq!(named, None, "{module}");
    }
}
