//! The files in a zip, a gzipped tar or a folder. Their names are never used as paths to write to.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use flate2::read::GzDecoder;
use walkdir::WalkDir;
use zip::ZipArchive;

use crate::error::{Error, OnFile, Result};
use crate::workspace;

const MAX_UNPACKED_BYTES: u64 = 16 << 30;

pub fn check_size(unpacked_bytes: u64) -> io::Result<()> {
    if unpacked_bytes <= MAX_UNPACKED_BYTES {
        return Ok(());
    }
    Err(io::Error::other(format!("unpacked, it is larger than the limit of {} GiB", MAX_UNPACKED_BYTES >> 30)))
}

/// `size` is what the archive states, and no more than that is written.
pub fn unpack(packed: impl Read, size: u64, file: &mut File) -> io::Result<()> {
    check_size(size)?;
    // One byte more, so that the reader reaches its end and compares the checksum.
    if io::copy(&mut packed.take(size + 1), file)? == size {
        return Ok(());
    }
    Err(io::Error::other("it is damaged: its size is not the stated one"))
}

pub enum Archive<'a> {
    Folder(&'a Path),
    Zip(&'a Path),
    Tar(&'a Path),
}

impl<'a> Archive<'a> {
    pub fn at(path: &'a Path) -> Result<Self> {
        let name = path.to_string_lossy().to_lowercase();
        match path.metadata().cannot("read", path)?.is_dir() {
            true => Ok(Self::Folder(path)),
            false if name.ends_with(".zip") => Ok(Self::Zip(path)),
            false if name.ends_with(".tar.gz") || name.ends_with(".tgz") => Ok(Self::Tar(path)),
            false => Err(Error::item(format!("{} is not a folder, a .zip or a .tar.gz", path.display()))),
        }
    }

    /// Sorted, and without what macOS adds beside each file.
    pub fn names(&self) -> Result<Vec<String>> {
        let (Self::Folder(path) | Self::Zip(path) | Self::Tar(path)) = self;
        let mut names = self.all_names().cannot("read", path)?;
        names.retain(|name| {
            !name.ends_with('/') && !name.split('/').any(|part| part == "__MACOSX" || part.starts_with("._"))
        });
        names.sort();
        Ok(names)
    }

    fn all_names(&self) -> io::Result<Vec<String>> {
        match self {
            Self::Folder(folder) => {
                let entries = WalkDir::new(folder).follow_links(true).into_iter().collect::<Result<Vec<_>, _>>()?;
                let files = entries.iter().filter(|entry| entry.file_type().is_file());
                let names = files.filter_map(|file| file.path().strip_prefix(folder).ok());
                Ok(names.map(|name| name.to_string_lossy().into()).collect())
            }
            Self::Zip(path) => ZipArchive::new(File::open(path)?)?.file_names().map(|name| Ok(name?.into())).collect(),
            Self::Tar(path) => {
                let mut tar = tar::Archive::new(GzDecoder::new(File::open(path)?));
                tar.entries()?.map(|entry| Ok(entry?.path()?.to_string_lossy().into())).collect()
            }
        }
    }

    /// A packed file is unpacked into a nameless one first, so a damaged one is refused before any of it is used.
    pub fn open(&self, name: &str) -> Result<File> {
        let (Self::Folder(path) | Self::Zip(path) | Self::Tar(path)) = self;
        let unpacked = |size: u64, packed: &mut dyn Read| {
            std::fs::create_dir_all(workspace::STATE_DIR)?;
            let mut file = tempfile::tempfile_in(workspace::STATE_DIR)?;
            unpack(packed, size, &mut file)?;
            file.rewind().map(|()| file)
        };
        let open = || match self {
            Self::Folder(folder) => File::open(folder.join(name)),
            Self::Zip(path) => {
                let mut zip = ZipArchive::new(File::open(path)?)?;
                let mut member = zip.by_name(name)?;
                unpacked(member.size(), &mut member)
            }
            Self::Tar(path) => {
                let (mut tar, mut found) = (tar::Archive::new(GzDecoder::new(File::open(path)?)), None);
                for entry in tar.entries()? {
                    let mut entry = entry?;
                    if entry.path()? == Path::new(name) {
                        found = Some(unpacked(entry.size(), &mut entry)?);
                        break;
                    }
                }
                // Its only checksum is at the very end.
                io::copy(&mut tar.into_inner(), &mut io::sink())?;
                found.ok_or_else(|| io::ErrorKind::NotFound.into())
            }
        };
        open().cannot("read", path.join(name))
    }
}
