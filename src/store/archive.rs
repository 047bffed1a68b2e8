//! The files in a zip, a gzipped tar or a folder. Their names are never used as paths to write to.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use flate2::read::GzDecoder;
use walkdir::WalkDir;
use zip::ZipArchive;

use crate::error::{Error, OnFile, Result};
use crate::workspace;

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
                Ok(files
                    .filter_map(|file| Some(file.path().strip_prefix(folder).ok()?.to_string_lossy().into()))
                    .collect())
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
        let unpacked = |packed: &mut dyn Read| {
            std::fs::create_dir_all(workspace::STATE_DIR)?;
            let mut file = tempfile::tempfile_in(workspace::STATE_DIR)?;
            io::copy(packed, &mut file)?;
            file.rewind().map(|()| file)
        };
        let open = || match self {
            Self::Folder(folder) => File::open(folder.join(name)),
            Self::Zip(path) => unpacked(&mut ZipArchive::new(File::open(path)?)?.by_name(name)?),
            Self::Tar(path) => {
                for entry in tar::Archive::new(GzDecoder::new(File::open(path)?)).entries()? {
                    let mut entry = entry?;
                    if entry.path()? == Path::new(name) {
                        return unpacked(&mut entry);
                    }
                }
                Err(io::ErrorKind::NotFound.into())
            }
        };
        open().cannot("read", path.join(name))
    }
}
