//! Which crates the crates of each folder may use.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

/// Each folder of `crates`, and the others that it may use. The doors, which are in no folder, may use any.
const ROOMS: &[(&str, &[&str])] = &[
    ("core", &[]),
    ("front", &["core"]),
    ("cpu", &["core"]),
    ("run", &["core"]),
    ("inspect", &["core", "front", "cpu", "run"]),
];

/// Why `user` may use `used`, though their folders say no.
fn excuse(user: &str, used: &Crate) -> Option<&'static str> {
    match (user, &*used.room, &*used.name) {
        ("wootz-export", "cpu", _) => Some("it compiles a function, and its own glue"),
        ("wootz-export", _, "wootz-source") => Some("it settles a function's arguments and variables"),
        _ => None,
    }
}

struct Crate {
    name: String,
    /// Its folder. A door's is its own name, and that of a crate which serves tests is `tests`.
    room: String,
    /// Wootz's own, apart from those that only its tests use.
    dependencies: Vec<String>,
}

fn crates() -> BTreeMap<String, Crate> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let manifest = |folder: &Path| fs::read_to_string(folder.join("Cargo.toml")).unwrap();
    let workspace = manifest(&root);
    let members =
        workspace.lines().filter_map(|line| line.strip_suffix("\" }")?.split_once(" = { path = \""));
    let read = |(name, path): (&str, &str)| {
        let own = manifest(&root.join(path));
        let section =
            own.split("\n[").find(|section| section.starts_with("dependencies]")).unwrap_or_default();
        let names = section.lines().filter_map(|line| line.split(['.', ' ']).next());
        let dependencies = names.filter(|name| name.starts_with("wootz")).map(String::from).collect();
        let room = path.trim_start_matches("crates/").split('/').next().unwrap().into();
        (name.to_owned(), Crate { name: name.into(), room, dependencies })
    };
    members.map(read).collect()
}

#[test]
fn each_folder_uses_only_those_below_it() {
    let (crates, mut faults) = (crates(), Vec::new());
    for &(room, allowed) in ROOMS {
        let members = Vec::from_iter(crates.values().filter(|user| user.room == room));
        let folders = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(room)).unwrap();
        assert_eq!(members.len(), folders.count(), "each crate of `{room}` is listed in the workspace");
        for user in members {
            let is_barred = |used: &&Crate| {
                used.room != room && !allowed.contains(&&*used.room) && excuse(&user.name, used).is_none()
            };
            let barred = user.dependencies.iter().map(|name| &crates[name]).filter(is_barred);
            faults.extend(barred.map(|used| format!("{} uses {}", user.name, used.name)));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn the_plugin_is_a_door_of_its_own() {
    let dependencies = &crates()["wootz-plugin"].dependencies;
    assert!(dependencies.contains(&"wootz-compile".into()) && !dependencies.contains(&"wootz".into()));
}
