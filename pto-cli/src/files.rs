//! Reading sources, and writing results whole or not at all.

use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use pto_runtime::__command::{folder_of, resolve};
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

/// The file that is to take the place of `path`. A pipe or a device has no such thing.
fn replacement(path: &Path) -> io::Result<Option<NamedTempFile>> {
    let old = path.metadata().ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return Ok(None);
    }
    let file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder_of(path))
        // The whole error would name the temporary file.
        .map_err(|error| error.kind())?;
    old.map_or(Ok(()), |old| file.as_file().set_permissions(old.permissions()))?;
    Ok(Some(file))
}

fn cannot_write(path: &Path, error: &io::Error) -> String {
    format!("cannot write {}: {error}", path.display())
}

/// Finds out, before any work is done, what would keep `path` from being written.
pub(crate) fn check_writable(path: &Path) -> Result<(), String> {
    let file = resolve(path).and_then(|path| replacement(&path));
    file.map(drop).map_err(|error| cannot_write(path, &error))
}

/// Writes a pipe or a device at once, and otherwise returns the new file and the path that it is for.
fn stage(path: &Path, bytes: &[u8]) -> io::Result<Option<(NamedTempFile, PathBuf)>> {
    let path = resolve(path)?;
    let Some(file) = replacement(&path)? else {
        return std::fs::write(path, bytes).map(|()| None);
    };
    file.as_file().write_all(bytes)?;
    file.as_file().sync_all().map(|()| Some((file, path)))
}

/// No file is replaced until all have been written.
pub(crate) fn write_all(files: impl IntoIterator<Item = (PathBuf, Vec<u8>)>) -> Outcome {
    let failure = |path: &Path, error| Failure::Other(cannot_write(path, &error));
    let mut staged = Vec::new();
    for (path, bytes) in files {
        staged.extend(stage(&path, &bytes).map_err(|error| failure(&path, error))?);
    }
    staged.into_iter().try_for_each(|(file, path)| {
        file.persist(&path).map(drop).map_err(|error| failure(&path, error.error))
    })
}
