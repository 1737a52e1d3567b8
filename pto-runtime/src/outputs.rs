//! A run's output files. Whether its trace, report and dumps can be written is checked before it.
//!
//! The checks change no file that exists, and leave none behind.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf, absolute};

use pto_ir::{Code, Diagnostic};

use crate::Mode;
use crate::export::Destination;
use crate::options::Settings;

/// What tells two files apart, however their paths are spelled.
#[derive(PartialEq)]
enum Identity {
    Existing { device: u64, inode: u64 },
    New(PathBuf),
}

/// Refuses the outputs that could not be written when the run is over.
pub(crate) fn check(settings: &Settings) -> Result<(), Diagnostic> {
    let dump_dir = settings.dump_dir.as_deref().filter(|_| !settings.dump.is_empty());
    if let Some(folder) = dump_dir {
        check_folder(folder).map_err(|error| cannot_write(folder, &error))?;
    }
    if let Some(Destination { folder, .. }) = &settings.export {
        let is_inside = |path: &&Path| {
            absolute(path)
                .ok()
                .zip(absolute(folder).ok())
                .is_some_and(|(path, folder)| path.starts_with(folder))
        };
        let timeline = [&settings.trace, &settings.report]
            .into_iter()
            .flatten()
            .filter(|_| settings.mode == Mode::Time);
        if let Some(path) = timeline.map(PathBuf::as_path).chain(dump_dir).find(is_inside) {
            let message: String = format!(
                "{} lies in the export's folder, which must hold nothing else",
                path.display()
            );
            return Err(Diagnostic::new(Code::InvalidOption, message));
        }
        pto_export::check_folder(folder)?;
        check_folder(folder).map_err(|error| cannot_write(folder, &error))?;
    }
    if settings.mode != Mode::Time {
        return Ok(());
    }
    let identify = |path: &Option<PathBuf>| match path {
        Some(path) => check_file(path, dump_dir).map_err(|error| cannot_write(path, &error)),
        None => Ok(None),
    };
    match (identify(&settings.trace)?, identify(&settings.report)?, &settings.report) {
        (Some(trace), Some(report), Some(path)) if trace == report => {
            let message = format!("the trace and the report would both go to {}", path.display());
            Err(Diagnostic::new(Code::InvalidOption, message).help("give each a file of its own"))
        }
        _ => Ok(()),
    }
}

/// Creates the file, if one was asked for, and has `fill` write its contents.
pub(crate) fn write_file(
    path: Option<&Path>,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Diagnostic> {
    let Some(path) = path else { return Ok(()) };
    let file = File::create(path).map(BufWriter::new);
    let written = file.and_then(|mut file| fill(&mut file).and_then(|()| file.flush()));
    written.map_err(|error| cannot_write(path, &error))
}

pub(crate) fn cannot_write(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::new(Code::Io, format!("cannot write {}: {error}", path.display()))
}

/// A pipe or a device has no identity, since a second output does not overwrite the first there.
fn check_file(path: &Path, dump_dir: Option<&Path>) -> io::Result<Option<Identity>> {
    if let Ok(old) = path.metadata() {
        // Opening a pipe would wait for its reader, and closing it would end that reader's input.
        if !old.file_type().is_fifo() {
            File::options().write(true).open(path)?;
        }
        return Ok(old
            .is_file()
            .then(|| Identity::Existing { device: old.dev(), inode: old.ino() }));
    }
    // The first dump creates its folder and the folders above that.
    let is_made_by_dumps = |folder: &Path| match (dump_dir.map(absolute), absolute(folder)) {
        (Some(Ok(dump_dir)), Ok(folder)) => dump_dir.starts_with(&folder) && !folder.exists(),
        _ => false,
    };
    if is_made_by_dumps(path) {
        return Err(ErrorKind::IsADirectory.into());
    }
    if is_made_by_dumps(folder_of(path)) {
        return Ok(Some(Identity::New(absolute(path)?)));
    }
    let path = resolve(path)?;
    check_new_file_in(folder_of(&path))?;
    Ok(Some(Identity::New(path)))
}

/// A missing folder will be created, so the nearest one that exists must take new entries.
fn check_folder(folder: &Path) -> io::Result<()> {
    let exists = |path: &&Path| {
        !path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound)
    };
    check_new_file_in(folder.ancestors().find(exists).unwrap_or(Path::new(".")))
}

/// Only trying covers permissions, read-only mounts and special file systems alike. The name is
/// random, because other ranks and worlds may be checking the same folder.
fn check_new_file_in(folder: &Path) -> io::Result<()> {
    let unique = RandomState::new().hash_one(std::process::id());
    let probe = folder.join(format!(".pto-{unique:016x}"));
    File::create_new(&probe)?;
    std::fs::remove_file(probe)
}

/// Where a write to `path` would go. A link stays a link, even if it leads to no file yet.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    match path.metadata() {
        Ok(old) if old.is_file() => path.canonicalize(),
        Ok(old) if old.is_dir() => Err(ErrorKind::IsADirectory.into()),
        Ok(_) => Ok(path.into()),
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        Err(_) if path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
            Err(ErrorKind::IsADirectory.into())
        }
        Err(error) => match (path.read_link(), path.file_name()) {
            (Ok(link), _) => resolve(&folder_of(path).join(link)),
            (_, Some(name)) => Ok(folder_of(path).canonicalize()?.join(name)),
            (_, None) => Err(error),
        },
    }
}

/// The folder that holds `path`, which is `.` for a bare name.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."))
}
