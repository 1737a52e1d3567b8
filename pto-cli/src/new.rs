//! `pto new`: a crate to start from.

use std::path::{Path, PathBuf};

use crate::files::print;
use crate::{Failure, Outcome};

/// Make a crate with a kernel, and a test in check mode
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pto new ring && cd ring && cargo test")]
pub(crate) struct New {
    /// The folder to make, which also names the crate
    name: PathBuf,
    /// Take pto-runtime from this repository [default: from the source that built this command]
    #[arg(long, value_name = "URL")]
    git: Option<String>,
}

impl New {
    fn dependency(&self) -> String {
        let sibling = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("pto-runtime");
        match &self.git {
            Some(url) => format!("{{ git = {url:?} }}"),
            None if sibling.join("Cargo.toml").exists() => format!("{{ path = {sibling:?} }}"),
            None => format!("{:?}", env!("CARGO_PKG_VERSION")),
        }
    }

    pub(crate) fn execute(&self) -> Outcome {
        let name = self.name.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let is_valid = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
            && !["build", "deps", "examples", "incremental"].contains(&name)
            && !name.replace('_', "-").starts_with("pto-runtime");
        if !is_valid {
            return Err(Failure::Usage(format!(
                "`{name}` cannot name a crate: start with a letter, and go on with letters, digits, `-` or `_`"
            )));
        }
        let manifest = include_str!("template/manifest.toml")
            .replace("DEPENDENCY", &self.dependency())
            .replacen("NAME", name, 1);
        let files = [
            ("Cargo.toml", &*manifest),
            (".gitignore", "/target\n"),
            ("src/main.rs", include_str!("template/main.rs")),
        ];
        std::fs::create_dir(&self.name).map_err(|error| {
            Failure::Usage(format!("cannot make {}: {error}", self.name.display()))
        })?;
        std::fs::create_dir(self.name.join("src"))
            .and_then(|()| {
                files.iter().try_for_each(|(path, text)| std::fs::write(self.name.join(path), text))
            })
            .map_err(|error| {
                Failure::Other(format!("cannot fill {}: {error}", self.name.display()))
            })?;
        print(&format!("Made {}. Try `cargo run` and `cargo test` there.\n", self.name.display()))
    }
}
