//! Gets the native code of a source, from the cache or from the compiler, and loads it.

#![expect(unsafe_code, reason = "loads generated code")]

use std::io;
use std::path::{Path, PathBuf};

use super::cache::{Cache, Key};
use super::{Source, entry_name, toolchain};

/// Loaded code.
pub(crate) struct Library {
    /// The address of each function of the module, if the library has it.
    pub(crate) entries: Vec<Option<usize>>,
    pub(crate) was_cached: bool,
    _loaded: libloading::Library,
}

impl Library {
    /// `functions` is the number of the module's functions. An error says why there is no code.
    pub(crate) fn of(source: &Source, functions: usize) -> Result<Self, String> {
        let flags = toolchain::flags(source.instructions);
        let key = Key::of(&[&source.text, toolchain::version()?, &flags.join(" ")]);
        let cache = Cache::locate().ok_or("this user has no cache folder")?;
        cache.open().map_err(|error| unusable(&cache, &error))?;
        let cached = cache.find(&key);
        let was_cached = cached.is_some();
        let path = cached.map_or_else(|| build(&cache, &key, source, &flags), Ok)?;
        Self::load(&path, functions, was_cached)
    }

    fn load(path: &Path, functions: usize, was_cached: bool) -> Result<Self, String> {
        // SAFETY: the library was built from our source, which runs nothing as it is loaded.
        let loaded = unsafe { libloading::Library::new(path) }
            .map_err(|error| format!("its library cannot be loaded: {error}"))?;
        let entry = |position: usize| {
            // SAFETY: the symbol is only read as an address.
            let symbol = unsafe { loaded.get::<*const u8>(entry_name(position).as_bytes()) };
            symbol.ok().map(|symbol| *symbol as usize)
        };
        Ok(Self { entries: (0..functions).map(entry).collect(), was_cached, _loaded: loaded })
    }
}

fn build(cache: &Cache, key: &Key, source: &Source, flags: &[&str]) -> Result<PathBuf, String> {
    let unusable = |error: io::Error| unusable(cache, &error);
    let folder = cache.build_folder().map_err(unusable)?;
    let text = folder.path().join("kernel.rs");
    std::fs::write(&text, &source.text).map_err(unusable)?;
    let compiler = toolchain::command(&text, flags);
    toolchain::run(&mut cache.publishing(key, folder.path(), &compiler, toolchain::TIME_LIMIT))?;
    cache.find(key).ok_or_else(|| unusable(io::Error::other("the new entry is missing or damaged")))
}

fn unusable(cache: &Cache, error: &io::Error) -> String {
    format!("the cache `{}` cannot be used: {error}", cache.path().display())
}
