//! Objects from earlier builds, under a hash of the bitcode, the options and the build of Limpid that wrote them.
//!
//! An entry appears whole or not at all, and any two builds would write the same bytes for it, so builds share the
//! cache without locks. It starts with a checksum: one that is damaged counts as absent, and is then replaced. The
//! cache only saves time, so a failure to write to it is no error.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use limpid::Options;
use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

use crate::files;
use crate::wrappers::settings::{self, variable};

const LIMIT_BYTES: u64 = 4 << 30;
const TRIM_INTERVAL: Duration = Duration::from_secs(3600);

pub struct Cache {
    pub folder: PathBuf,
    /// Tells this build of Limpid from every other.
    pub build: String,
}

#[derive(Clone, Copy)]
pub struct Key(u128);

impl Cache {
    pub fn open(build: String) -> Result<Cache> {
        let usual = || variable("XDG_CACHE_HOME").map(PathBuf::from).or(Some(std::env::home_dir()?.join(".cache")));
        let folder = variable(settings::CACHE).map(PathBuf::from).or_else(|| Some(usual()?.join("limpid")));
        let folder = folder.with_context(|| format!("there is no home folder: set {}", settings::CACHE))?;
        Ok(Cache { folder: std::path::absolute(folder)?, build })
    }

    pub fn key(&self, bitcode: &[u8], options: &Options) -> Key {
        let mut hasher = Xxh3::new();
        hasher.update(format!("{} {options:?}\n", self.build).as_bytes());
        hasher.update(bitcode);
        Key(hasher.digest128())
    }

    fn objects(&self) -> PathBuf {
        self.folder.join("objects")
    }

    fn path(&self, key: Key) -> PathBuf {
        self.objects().join(format!("{:032x}", key.0))
    }

    pub fn get(&self, key: Key) -> Option<Vec<u8>> {
        let entry = fs::read(self.path(key)).ok()?;
        let (_, object) = entry.split_first_chunk().filter(|(stated, object)| **stated == checksum(key, object))?;
        // The time of the last use decides what is trimmed.
        _ = File::open(self.path(key)).and_then(|file| file.set_modified(SystemTime::now()));
        Some(object.to_vec())
    }

    pub fn put(&self, key: Key, object: &[u8]) {
        let entry = [&checksum(key, object), object].concat();
        _ = fs::create_dir_all(self.objects()).and_then(|()| files::write(&self.path(key), &entry));
    }

    /// Now and then, removes the least recently used entries that are beyond the limit.
    pub fn trim(&self) {
        let stamp = self.folder.join("trimmed");
        let age = fs::metadata(&stamp).and_then(|stamp| stamp.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_none_or(|age| age > TRIM_INTERVAL) && fs::write(stamp, "\n").is_ok() {
            self.trim_to(LIMIT_BYTES);
        }
    }

    fn trim_to(&self, limit: u64) {
        let describe = |entry: fs::DirEntry| {
            let is_entry = u128::from_str_radix(entry.file_name().to_str()?, 16).is_ok();
            let metadata = entry.metadata().ok().filter(|_| is_entry)?;
            Some((metadata.modified().ok()?, metadata.len(), entry.path()))
        };
        let mut entries: Vec<_> =
            fs::read_dir(self.objects()).into_iter().flatten().flatten().filter_map(describe).collect();
        entries.sort();
        let mut total = 0;
        for (_, size, path) in entries.into_iter().rev() {
            total += size;
            if total > limit {
                _ = fs::remove_file(path);
            }
        }
    }
}

/// It depends on the key too, so that one entry cannot pass for another.
fn checksum(key: Key, object: &[u8]) -> [u8; 8] {
    xxh3_64_with_seed(object, key.0 as u64).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    fn cache(folder: &TempDir, build: &str) -> Cache {
        Cache { folder: folder.path().into(), build: build.into() }
    }

    #[test]
    fn an_entry_serves_only_its_own_build_options_and_bitcode() {
        let folder = TempDir::new().unwrap();
        let (writer, other, usual) = (cache(&folder, "one"), cache(&folder, "two"), Options::default());
        let mut keeping = Options::default();
        keeping.keep_variables = true;
        writer.put(writer.key(b"module", &usual), b"object");
        assert_eq!(writer.get(writer.key(b"module", &usual)).as_deref(), Some(&b"object"[..]));
        assert_eq!(writer.get(writer.key(b"other", &usual)), None);
        assert_eq!(writer.get(writer.key(b"module", &keeping)), None);
        assert_eq!(other.get(other.key(b"module", &usual)), None);
    }

    #[test]
    fn a_damaged_entry_is_absent() {
        let folder = TempDir::new().unwrap();
        let cache = cache(&folder, "one");
        let [key, neighbour] = [b"a", b"b"].map(|bitcode| cache.key(bitcode, &Options::default()));
        cache.put(key, b"object");
        cache.put(neighbour, b"object");
        let whole = fs::read(cache.path(key)).unwrap();
        let flipped = (0..whole.len()).map(|at| [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat());
        let cut = (0..whole.len()).map(|length| whole[..length].to_vec());
        for damaged in flipped.chain(cut).chain([fs::read(cache.path(neighbour)).unwrap()]) {
            fs::write(cache.path(key), damaged).unwrap();
            assert_eq!(cache.get(key), None);
        }
    }

    #[test]
    fn trimming_keeps_what_was_used_last() {
        let folder = TempDir::new().unwrap();
        let cache = cache(&folder, "one");
        let keys = [b"a", b"b", b"c"].map(|bitcode| cache.key(bitcode, &Options::default()));
        for (seconds, key) in (0..).zip(keys) {
            cache.put(key, &[0; 92]);
            let written = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
            File::open(cache.path(key)).unwrap().set_modified(written).unwrap();
        }
        cache.get(keys[0]);
        cache.trim_to(200);
        assert_eq!(keys.map(|key| cache.get(key).is_some()), [true, false, true]);
    }
}
