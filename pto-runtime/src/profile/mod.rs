//! The figures that time mode and the choice of engines rest on.

mod constants;
mod parse;

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;
use std::sync::OnceLock;

use pto_ir::Diagnostic;

use self::constants::CONSTANTS;
pub(crate) use self::constants::Constant;
use crate::{Error, Result, Target};

const VERSION: i64 = 1;
/// The longest text that is read. A complete profile takes a few KiB.
const MAX_BYTES: usize = 4 << 20;

/// Where a constant of a [`Profile`] comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Provenance {
    /// The chip's makers state it.
    Published,
    /// It was chosen so that predictions meet measurements.
    Fitted,
    /// It is a guess.
    Assumed,
}

impl Provenance {
    const ALL: [Self; 3] = [Self::Published, Self::Fitted, Self::Assumed];

    fn name(self) -> &'static str {
        match self {
            Self::Published => "published",
            Self::Fitted => "fitted",
            Self::Assumed => "assumed",
        }
    }
}

/// A chip's rates and latencies, by keys such as `link.gb_per_s`.
///
/// `Display` writes it as TOML, and `FromStr` reads that back to an equal value.
#[derive(Clone, PartialEq)]
pub struct Profile {
    target: Target,
    constants: [(f64, Provenance); CONSTANTS.len()],
}

impl Profile {
    /// The profile that a chip has unless another is given.
    pub fn builtin(target: Target) -> Self {
        // Reading one is a noticeable part of a short run, so each waits until it is asked for.
        static BUILTIN: [OnceLock<Profile>; 3] = [const { OnceLock::new() }; 3];
        let read = || {
            let blank = Profile { target, constants: [(f64::NAN, Provenance::Assumed); _] };
            let (text, base) = match target {
                Target::Ascend910B => (include_str!("ascend910b.toml"), blank),
                Target::Ascend910C => {
                    (include_str!("ascend910c.toml"), Self::builtin(Target::Ascend910B))
                }
                Target::Ascend950 => (include_str!("ascend950.toml"), blank),
                _ => unreachable!("every chip has a profile"),
            };
            parse::parse(text, "built-in profile", |target| Profile { target, ..base.clone() })
                .expect("the tests read it")
        };
        BUILTIN[target as usize].get_or_init(read).clone()
    }

    /// Reads a TOML file. What that leaves out keeps the built-in value of its chip.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        let unreadable = |why: &dyn fmt::Display| {
            parse::invalid(format!("cannot read the profile {name}: {why}"))
        };
        let mut bytes = Vec::new();
        File::open(&path)
            .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| unreadable(&error))?;
        check_length(&bytes, &name)?;
        let text = String::from_utf8(bytes).map_err(|_| unreadable(&"it is not UTF-8"))?;
        Ok(parse::parse(&text, &name, Self::builtin)?)
    }

    /// The chip that it describes.
    pub fn target(&self) -> Target {
        self.target
    }

    /// A constant's value and provenance, if there is such a key.
    pub fn get(&self, key: &str) -> Option<(f64, Provenance)> {
        Some(self.constants[parse::position(key).ok()?])
    }

    /// Changes one constant, which then counts as assumed.
    pub fn with(mut self, key: &str, value: f64) -> Result<Self> {
        self.set(parse::position(key)?, value, Provenance::Assumed)?;
        Ok(self)
    }

    fn set(&mut self, index: usize, value: f64, source: Provenance) -> Result<(), Diagnostic> {
        let (key, domain) = CONSTANTS[index];
        let refusal = |expected| format!("`{key}` cannot be {value:?}: expected {expected}");
        domain.check(value).map_err(refusal).map_err(parse::invalid)?;
        self.constants[index] = (value, source);
        Ok(())
    }

    pub(crate) fn value(&self, constant: Constant) -> f64 {
        self.constants[constant as usize].0
    }

    pub(crate) fn provenance(&self, constant: Constant) -> Provenance {
        self.constants[constant as usize].1
    }
}

fn check_length(text: &[u8], name: &str) -> Result<(), Diagnostic> {
    if text.len() > MAX_BYTES {
        let message = format!("{name} is longer than a profile's limit of {} MiB", MAX_BYTES >> 20);
        return Err(parse::invalid(message));
    }
    Ok(())
}

impl FromStr for Profile {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        check_length(text.as_bytes(), "the text")?;
        Ok(parse::parse(text, "profile", Self::builtin)?)
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "version = {VERSION}\nchip = \"{}\"", self.target)?;
        let mut open_table = "";
        for (&(key, _), (value, provenance)) in CONSTANTS.iter().zip(self.constants) {
            let (table, name) = key.split_once('.').expect("every key is in a table");
            if std::mem::replace(&mut open_table, table) != table {
                writeln!(f, "\n[{table}]")?;
            }
            writeln!(f, "{name} = {{ value = {value}, source = \"{}\" }}", provenance.name())?;
        }
        Ok(())
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
