//! Puts an export in its folder, whole or not at all, and never over anything else.
//!
//! A manifest lists each file with its checksum. So an earlier export can be told from a user's own files, and from one
//! that has been edited since.

use std::collections::HashSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use pto_ir::{Code, Diagnostic};
use sha2::{Digest, Sha256};

/// In the format of `sha256sum`.
const MANIFEST: &str = "SHA256SUMS";
/// What the build file makes goes here. It stays when the export is replaced.
const BUILD: &str = "build";

fn entry(path: &str, contents: &[u8]) -> String {
    format!("{}  {path}", hex::encode(Sha256::digest(contents)))
}

fn cannot_write(folder: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::new(Code::Io, format!("cannot write the export to {}: {error}", folder.display()))
}

/// The first file under `within` that the manifest does not vouch for.
fn foreign_file(
    folder: &Path,
    within: &Path,
    manifest: &HashSet<&str>,
) -> io::Result<Option<PathBuf>> {
    for child in fs::read_dir(folder.join(within))? {
        let child: fs::DirEntry = child?;
        let (path, kind): (PathBuf, fs::FileType) =
            (within.join(child.file_name()), child.file_type()?);
        let foreign: Option<PathBuf> = match path.to_str() {
            Some(MANIFEST | BUILD) if !manifest.is_empty() => None,
            Some(name)
                if kind.is_dir()
                    && manifest.iter().any(|entry| entry.contains(&format!("  {name}/"))) =>
            {
                foreign_file(folder, &path, manifest)?
            }
            Some(name)
                if kind.is_file() && manifest.contains(&*entry(name, &fs::read(child.path())?)) =>
            {
                None
            }
            _ => Some(path),
        };
        if foreign.is_some() {
            return Ok(foreign);
        }
    }
    Ok(None)
}

/// Refuses a folder that holds anything but an export as it was written. It may be missing.
pub fn check_folder(folder: &Path) -> Result<(), Diagnostic> {
    let manifest: String = fs::read_to_string(folder.join(MANIFEST)).unwrap_or_default();
    // A user's own list of checksums does not start with ours.
    let entries: HashSet<&str> =
        manifest.strip_prefix(HEADING).unwrap_or_default().lines().collect();
    match foreign_file(folder, Path::new(""), &entries) {
        Ok(None) => Ok(()),
        Ok(Some(file)) => {
            let message: String = format!(
                "{} holds {}, which an export would replace",
                folder.display(),
                file.display()
            );
            Err(Diagnostic::new(Code::Io, message)
                .note("only an empty folder is written to, or an earlier export that has not been changed")
                .help("name another folder, or move the file away"))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(cannot_write(folder, &error)),
    }
}

const HEADING: &str = "# The files of an export of PTO for Rust. Another export replaces them only if they are unchanged.\n";

pub(crate) fn write(folder: &Path, files: &[(String, Vec<u8>)]) -> Result<(), Diagnostic> {
    check_folder(folder)?;
    replace(folder, files).map_err(|error| cannot_write(folder, &error))
}

/// The files are first written beside the old ones, so that a full disk leaves those as they were. The folder itself
/// stays, since a shell may be in it.
fn replace(folder: &Path, files: &[(String, Vec<u8>)]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let draft: tempfile::TempDir = tempfile::tempdir_in(folder)?;
    let (new, old): (PathBuf, PathBuf) = (draft.path().join("new"), draft.path().join("old"));
    let manifest: String = files
        .iter()
        .fold(HEADING.into(), |all, (path, contents)| all + &entry(path, contents) + "\n");
    for (path, contents) in files
        .iter()
        .map(|(path, contents)| (&**path, &**contents))
        .chain([(MANIFEST, manifest.as_bytes())])
    {
        let path: PathBuf = new.join(path);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, contents)?;
    }
    fs::create_dir(&old)?;
    for (from, to) in [(folder, &*old), (&*new, folder)] {
        for child in fs::read_dir(from)?.collect::<io::Result<Vec<fs::DirEntry>>>()? {
            if child.file_name() != BUILD && Some(&*child.file_name()) != draft.path().file_name() {
                fs::rename(child.path(), to.join(child.file_name()))?;
            }
        }
    }
    draft.close()
}
