//! The files of one model, in a folder or on the hub. Each that is used joins the model's identity.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::hub::Repo;
use crate::error::{Error, OnFile, Result};
use crate::workspace;

/// In order of preference.
pub const WEIGHTS: [&str; 2] = ["model.safetensors", "pytorch_model.bin"];

enum Place {
    Folder(PathBuf),
    Hub(Repo),
}

pub struct Files {
    place: Place,
    pub used: BTreeMap<String, PathBuf>,
}

impl Files {
    pub fn locate(name: &str) -> Result<Self> {
        let place = if Path::new(name).is_dir() {
            Place::Folder(name.into())
        } else if Path::new(name).is_file() {
            return Err(Error::item("this is a file; give the folder that holds config.json"));
        } else {
            Place::Hub(Repo::named(name).ok_or_else(|| Error::item("there is no such folder"))?)
        };
        Ok(Self { place, used: BTreeMap::new() })
    }

    pub fn revision(&self) -> Option<String> {
        match &self.place {
            Place::Folder(_) => None,
            Place::Hub(repo) => repo.commit(),
        }
    }

    async fn find(&mut self, file: &str) -> Result<Option<PathBuf>> {
        if !workspace::stays_inside(file) {
            return Err(Error::item(format!("its files point outside its folder, to {file}")));
        }
        let path = match &self.place {
            Place::Folder(folder) => Some(folder.join(file)).filter(|path| path.exists()),
            Place::Hub(repo) => repo.fetch(file).await?,
        };
        self.used.extend(path.clone().map(|path| (file.to_owned(), path)));
        Ok(path)
    }

    /// The first of `names` that the model has.
    pub async fn require(&mut self, names: &[&str]) -> Result<PathBuf> {
        for name in names {
            if let Some(path) = self.find(name).await? {
                return Ok(path);
            }
        }
        Err(Error::item(format!("it has no {}", names.join(" or "))))
    }

    pub async fn json<T: DeserializeOwned>(&mut self, file: &str) -> Result<T> {
        parse(file, &self.require(&[file]).await?)
    }

    pub async fn optional_json<T: DeserializeOwned>(&mut self, file: &str) -> Result<Option<T>> {
        self.find(file).await?.map(|path| parse(file, &path)).transpose()
    }
}

fn parse<T: DeserializeOwned>(file: &str, path: &Path) -> Result<T> {
    serde_json::from_slice(&std::fs::read(path).cannot("read", path)?).map_err(|error| Error::item(error).within(file))
}
