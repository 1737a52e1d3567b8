//! Reading sources, and writing results whole or not at all.

use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use pto_runtime::Ir;
use tempfile::NamedTempFile;

use crate::{Failure, Outcome};

pub(crate) struct Source {
    /// `None` for standard input.
    pub(crate) path: Option<PathBuf>,
    pub(crate) name: String,
    pub(crate) text: String,
}

impl Source {
    pub(crate) fn read(path: &Path) -> Outcome<Self> {
        let path = (path != "-").then(|| path.to_owned());
        let name = path.as_ref().map_or("<stdin>".into(), |path| path.display().to_string());
        let (mut bytes, most) = (Vec::new(), Ir::MAX_TEXT_BYTES as u64 + 1);
        let read = match &path {
            Some(path) => File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes)),
            None => io::stdin().take(most).read_to_end(&mut bytes),
        };
        read.map_err(|error| Failure::Usage(format!("cannot read {name}: {error}")))?;
        // The parser refuses one that is too long, which may have been cut inside a character.
        if let (Err(error), true) = (str::from_utf8(&bytes), bytes.len() <= Ir::MAX_TEXT_BYTES) {
            let line =
                bytes[..error.valid_up_to()].iter().filter(|&&byte| byte == b'\n').count() + 1;
            return Err(Failure::Other(format!("line {line} of {name} is not UTF-8")));
        }
        Ok(Self { path, name, text: String::from_utf8_lossy(&bytes).into_owned() })
    }

    pub(crate) fn ir(&self) -> Outcome<Ir> {
        Ok(Ir::read(&self.text, &self.name)?)
    }
}

/// A reader that has gone, such as `head`, is no error.
pub(crate) fn print(text: &str) -> Outcome {
    match io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::Other(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

/// The file that is to take the place of `path`. A pipe or a device has no such thing, and is written at once.
fn stage(path: &Path, bytes: &[u8]) -> io::Result<Option<NamedTempFile>> {
    let old = path.metadata().ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return std::fs::write(path, bytes).map(|()| None);
    }
    let permissions = old.map_or(Permissions::from_mode(0o666), |old| old.permissions());
    let folder = path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
    let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all().map(|()| Some(file))
}

/// No file is replaced until all have been written.
pub(crate) fn write_all(files: impl IntoIterator<Item = (PathBuf, Vec<u8>)>) -> Outcome {
    let failure = |path: &Path, error: io::Error| {
        Failure::Other(format!("cannot write {}: {error}", path.display()))
    };
    let mut staged = Vec::new();
    for (path, bytes) in files {
        // A link stays a link.
        let path = path.canonicalize().unwrap_or(path);
        staged.extend(
            stage(&path, &bytes).map_err(|error| failure(&path, error))?.map(|file| (file, path)),
        );
    }
    staged.into_iter().try_for_each(|(file, path)| {
        file.persist(&path).map(drop).map_err(|error| failure(&path, error.error))
    })
}
