//! The folder of built libraries, which all of a user's processes share.
//!
//! It needs no lock. A library is built in a folder of its own, and then renamed into place, so an
//! entry is whole or absent. Each ends with a checksum, since loading a damaged one could crash.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};
use tempfile::TempDir;

/// Beyond this, the entries that were used longest ago are removed.
const MAX_BYTES: u64 = 64 << 20;
/// The folder of a build that is older than this was left by one that was killed.
const MAX_BUILD_AGE: Duration = Duration::from_secs(10 * 60);
const BUILD_PREFIX: &str = "build-";
const EXTENSION: &str = "so";
/// The hexadecimal digits of a checksum.
const CHECKSUM_BYTES: usize = 64;

/// Builds a library and makes it an entry. A shell does this, so that the work is not lost if the program
/// exits meanwhile. The loader ignores the checksum, as it does all bytes after a library's end.
const PUBLISH: &str = r#"
    folder=$1 key=$2 entry=$3 && ulimit -t "$4"; shift 4
    trap 'rm -rf "$folder"' EXIT
    "$@" -o "$folder/library" &&
    sum=$(printf %s "$key" | cat - "$folder/library" | sha256sum) &&
    printf %.64s "$sum" >>"$folder/library" &&
    mv -f "$folder/library" "$entry"
"#;

/// Names an entry by all that went into it.
pub(super) struct Key(String);

impl Key {
    pub(super) fn of(inputs: &[&str]) -> Self {
        Self(hex::encode(Sha256::digest(inputs.join("\0"))))
    }

    fn checksum(&self, library: &[u8]) -> String {
        hex::encode(Sha256::new().chain_update(&self.0).chain_update(library).finalize())
    }
}

pub(super) struct Cache(PathBuf);

impl Cache {
    /// Where the cache is, or would be.
    pub(super) fn locate() -> Option<Self> {
        let chosen = std::env::var_os("PTO_CACHE_DIR").filter(|path| !path.is_empty());
        let root = chosen.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("pto")))?;
        Some(Self(std::path::absolute(root).ok()?.join("kernels")))
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    /// Makes the folder if it is missing. Its entries are run as code, so no one else may write it.
    #[expect(unsafe_code, reason = "asks the C library")]
    pub(super) fn open(&self) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        // SAFETY: the call has no precondition.
        let (folder, user) = (fs::metadata(&self.0)?, unsafe { libc::geteuid() });
        match (folder.uid() == user, folder.mode() & 0o022) {
            (true, 0) => Ok(()),
            (true, _) => Err(io::Error::other("other users can write it")),
            (false, _) => Err(io::Error::other("it belongs to another user")),
        }
    }

    fn entry(&self, key: &Key) -> PathBuf {
        self.0.join(&key.0).with_extension(EXTENSION)
    }

    /// The entry's path, unless it is missing or damaged.
    pub(super) fn find(&self, key: &Key) -> Option<PathBuf> {
        let path = self.entry(key);
        let metadata = fs::metadata(&path).ok();
        metadata.filter(|metadata| metadata.is_file() && metadata.len() <= MAX_BYTES)?;
        let bytes = fs::read(&path).ok()?;
        let (library, checksum) = bytes.split_at(bytes.len().checked_sub(CHECKSUM_BYTES)?);
        (checksum == key.checksum(library).as_bytes()).then_some(())?;
        // In a read-only cache this fails, and then nothing is evicted either.
        let _ = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        Some(path)
    }

    /// Makes room, and a folder to build in.
    pub(super) fn build_folder(&self) -> io::Result<TempDir> {
        self.evict()?;
        tempfile::Builder::new().prefix(BUILD_PREFIX).tempdir_in(&self.0)
    }

    /// Wraps a compiler's command, which lacks only `-o FILE`, so that its output becomes an entry.
    pub(super) fn publishing(
        &self,
        key: &Key,
        folder: &Path,
        compiler: &Command,
        limit: Duration,
    ) -> Command {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", PUBLISH, "sh"]).arg(folder).arg(&key.0).arg(self.entry(key));
        shell
            .arg(limit.as_secs().to_string())
            .arg(compiler.get_program())
            .args(compiler.get_args());
        shell
    }

    /// Another process may be removing the same files, so a failure to remove one is no error.
    fn evict(&self) -> io::Result<()> {
        let mut libraries = Vec::<(SystemTime, u64, PathBuf)>::new();
        for entry in fs::read_dir(&self.0)?.flatten() {
            let (path, Ok(metadata)) = (entry.path(), entry.metadata()) else { continue };
            let modified = metadata.modified()?;
            if path.extension() == Some(EXTENSION.as_ref()) {
                libraries.push((modified, metadata.len(), path));
            } else if entry.file_name().as_encoded_bytes().starts_with(BUILD_PREFIX.as_bytes())
                && modified.elapsed().is_ok_and(|age| age > MAX_BUILD_AGE)
            {
                let _ = fs::remove_dir_all(path);
            }
        }
        libraries.sort_unstable();
        let mut kept_bytes = 0;
        for (_, bytes, path) in libraries.into_iter().rev() {
            kept_bytes += bytes;
            if kept_bytes > MAX_BYTES {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}
