//! Reads the input, and writes the output whole or not at all.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// The library refuses an input of this size, so a larger or endless one need not be read.
const MOST_BYTES: u64 = 1 << 31;

/// A file that is mapped or read.
pub type Contents = Box<dyn AsRef<[u8]>>;

pub fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn read(path: &Path) -> io::Result<Contents> {
    let stream: Box<dyn Read> = if is_standard_stream(path) {
        Box::new(io::stdin())
    } else {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.len() >= MOST_BYTES {
            return Err(io::Error::other("it is larger than the limit of 2 GiB"));
        }
        if metadata.is_file() {
            return Ok(Box::new(map(&file)?));
        }
        Box::new(file)
    };
    let mut bytes = Vec::new();
    stream.take(MOST_BYTES).read_to_end(&mut bytes)?;
    Ok(Box::new(bytes))
}

/// Mapping spares the copy, and the page faults on its buffer, that reading would cost.
#[allow(unsafe_code)]
fn map(file: &File) -> io::Result<memmap2::Mmap> {
    // SAFETY: the mapping is only read. As with any compiler that maps its input, the file must not change meanwhile.
    unsafe { memmap2::MmapOptions::new().populate().map(file) }
}

/// A file is replaced in one step, so an earlier one survives any failure. A device or pipe is simply written to.
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if is_standard_stream(path) {
        return io::stdout().write_all(bytes).and_then(|()| io::stdout().flush());
    }
    let Some(path) = replaceable(path)? else { return fs::write(path, bytes) };
    let folder = path.parent().unwrap_or(&path);
    let mut builder = tempfile::Builder::new();
    builder.prefix(".limpid");
    #[cfg(target_os = "linux")]
    if let Some(mut file) = Unnamed::create(folder) {
        file.0.write_all(bytes)?;
        return match file.link(&path) {
            // A link cannot replace a file, so the finished output has another name for the time of one call.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                Ok(builder.make_in(folder, |name| file.link(name))?.persist(&path)?)
            }
            result => result,
        };
    }
    let mut file = builder.make_in(folder, |name| File::create_new(name))?;
    file.as_file_mut().write_all(bytes)?;
    Ok(file.persist(&path).map(drop)?)
}

/// The regular file, new or old, that `path` leads to through any symbolic links.
fn replaceable(path: &Path) -> io::Result<Option<PathBuf>> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { break };
        let folder = fs::canonicalize(folder)?;
        // `/dev/stdout` names an open file, whose holder would never see a replacement.
        if folder.starts_with("/proc") || folder == Path::new("/dev/fd") {
            break;
        }
        match fs::symlink_metadata(&path) {
            Ok(metadata) if metadata.is_symlink() => path = folder.join(fs::read_link(&path)?),
            Ok(metadata) if !metadata.is_file() => break,
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            // A final slash asks for a folder.
            _ => return Ok(path.as_os_str().as_encoded_bytes().ends_with(name.as_encoded_bytes()).then_some(path)),
        }
    }
    Ok(None)
}

/// A file that has no name until it is complete, so that even a kill leaves nothing of it.
#[cfg(target_os = "linux")]
struct Unnamed(File);

#[cfg(target_os = "linux")]
impl Unnamed {
    /// Not all file systems have them, and naming one needs `/proc`.
    fn create(folder: &Path) -> Option<Unnamed> {
        use rustix::fs::{Mode, OFlags, open};
        let file = open(folder, OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, Mode::from_raw_mode(0o666)).ok()?;
        Some(Unnamed(file.into())).filter(|file| file.path().exists())
    }

    fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&self.0)).into()
    }

    fn link(&self, name: &Path) -> io::Result<()> {
        use rustix::fs::{AtFlags, CWD, linkat};
        Ok(linkat(CWD, self.path(), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }
}
