//! `alchemist new-library`, which writes a plugin to start from.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use super::{print, shell_word};
use crate::error::Result;
use crate::installation;

const LONGEST_NAME: usize = 64;

#[derive(clap::Args)]
pub struct NewLibrary {
    /// The library's name, and that of the folder to make here
    #[arg(value_parser = parse_name)]
    name: String,
    /// The language to write it in
    #[arg(long)]
    lang: Language,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    C,
    Rust,
}

/// A name becomes part of file names and of strings, never an identifier, so a keyword will do.
fn parse_name(name: &str) -> std::result::Result<String, String> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(is_allowed)
        && name.len() <= LONGEST_NAME;
    let is_bundled = (installation::libraries().iter()).any(|(bundled, _)| bundled == name);
    if name.contains('/') {
        Err("give a name, not a path; the folder is made in the current one".into())
    } else if !is_plain {
        Err(format!(
            "a name is an ASCII letter and then letters, digits, '_' or '-', at most \
             {LONGEST_NAME} in all"
        ))
    } else if is_bundled {
        Err("a bundled library has that name; choose another".into())
    } else {
        Ok(name.into())
    }
}

/// What differs between the languages.
struct Template {
    /// Each file's path and text. The first is the plugin's source.
    files: &'static [(&'static str, &'static str)],
    build: &'static str,
    /// The folder of the built plugin, as a prefix of its path.
    built_in: &'static str,
    /// The same as arguments of Python's `Path`. Cargo may have been told of another.
    built_in_python: &'static str,
}

const C: Template = Template {
    files: &[
        ("plugin.c", include_str!("templates/c/plugin.c")),
        ("Makefile", include_str!("templates/c/Makefile.in")),
        (".gitignore", "*.so\n__pycache__/\n"),
    ],
    build: "make",
    built_in: "",
    built_in_python: "",
};

const RUST: Template = Template {
    files: &[
        (
            "src/lib.rs",
            include_str!("../../../libraries/examples/centre/src/lib.rs"),
        ),
        ("Cargo.toml", include_str!("templates/rust/Cargo.toml.in")),
        (".gitignore", "/target/\n__pycache__/\n"),
    ],
    build: "cargo build --release",
    built_in: "target/release/",
    built_in_python: r#"os.environ.get("CARGO_TARGET_DIR", "target"), "release", "#,
};

const SHARED_FILES: [(&str, &str); 2] = [
    (
        "test_plugin.py",
        include_str!("templates/test_plugin.py.in"),
    ),
    ("README.md", include_str!("templates/README.md.in")),
];

pub fn write(NewLibrary { name, lang }: NewLibrary) -> Result<()> {
    // Paths are written out whole, so that nothing needs this installation on PATH.
    let binary = installation::binary();
    let python = Some(binary.with_file_name("python")).filter(|python| python.is_file());
    let python = python.map_or("python3".into(), |python| shell_word(&python));
    let (alchemist, stem) = (shell_word(&binary), name.replace('-', "_"));
    let for_make = |word: &str| word.replace('$', "$$").replace('#', "\\#");
    let (template, sdk) = match lang {
        Language::C => (C, Default::default()),
        Language::Rust => (RUST, installation::sdk()?),
    };
    // A string of JSON is one of TOML.
    let sdk = serde_json::json!(sdk.to_string_lossy()).to_string();
    let (source, build) = (template.files[0].0, template.build);
    let values = [
        ("name", name.as_str()),
        ("stem", &stem),
        ("source", source),
        ("build", build),
        ("built_in", template.built_in),
        ("built_in_python", template.built_in_python),
        ("python", &python),
        ("make_python", &for_make(&python)),
        ("make_alchemist", &for_make(&alchemist)),
        ("sdk", &sdk),
    ];

    let folder = Path::new(&name);
    fs::create_dir(folder).map_err(|cause| match cause.kind() {
        ErrorKind::AlreadyExists => {
            error!(
                Input,
                "{name} exists already; choose another name, or remove it"
            )
        }
        _ => error!(Input, "cannot make the folder {name}: {cause}"),
    })?;
    for (file, text) in template.files.iter().chain(&SHARED_FILES) {
        let text = values.iter().fold(text.to_string(), |text, (key, value)| {
            text.replace(&format!("@{key}@"), value)
        });
        let path = folder.join(file);
        let parent = path.parent().expect("it is in the folder");
        if let Err(cause) = fs::create_dir_all(parent).and_then(|()| fs::write(&path, text)) {
            _ = fs::remove_dir_all(folder);
            return Err(error!(Input, "cannot write {}: {cause}", path.display()));
        }
    }
    print(format_args!(
        "Wrote {name}/, a plugin with one routine, centre. Build it and test it:\n\n  \
         cd {name}\n  {build}\n  {python} test_plugin.py\n\n\
         Then edit {source}. README.md shows how to call it from Python and Scala."
    ));
    Ok(())
}
