//! Reads the input, and writes the output whole or not at all.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

pub fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn read(path: &Path) -> io::Result<Box<dyn AsRef<[u8]>>> {
    let mut stream: Box<dyn Read> = if is_standard_stream(path) {
        Box::new(io::stdin())
    } else {
        let file = File::open(path)?;
        if file.metadata()?.is_file() {
            return Ok(Box::new(map(&file)?));
        }
        Box::new(file)
    };
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes)?;
    Ok(Box::new(bytes))
}

/// Mapping spares the copy, and the page faults on its buffer, that reading would cost.
#[allow(unsafe_code)]
fn map(file: &File) -> io::Result<memmap2::Mmap> {
    // SAFETY: the mapping is only read. As with any compiler that maps its input, the file must not change meanwhile.
    unsafe { memmap2::Mmap::map(file) }
}

/// A file is replaced in one step, so an earlier one survives any failure. A device or pipe is simply written to.
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if is_standard_stream(path) {
        return io::stdout().write_all(bytes).and_then(|()| io::stdout().flush());
    }
    if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        return fs::write(path, bytes);
    }
    // Through a symbolic link, it is the link's target that is replaced.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let mut file = builder.prefix(".limpid").tempfile_in(path.parent().unwrap_or(&path))?;
    file.write_all(bytes)?;
    file.persist(&path).map(drop).map_err(|failure| failure.error)
}
