//! The files of one model, in a folder or on the hub. Each that is used joins the model's identity.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Repo;
use super::snapshot::{SHARD_INDEX, WEIGHTS, files_under};
use crate::error::{Error, OnFile, Result};
use crate::workspace;

enum Location {
    Folder(PathBuf),
    Hub(Box<Repo>),
}

pub struct ModelFiles {
    location: Location,
    pub used: BTreeMap<String, PathBuf>,
}

impl ModelFiles {
    pub fn locate(name: &str) -> Result<Self> {
        let location = if Path::new(name).is_dir() {
            Location::Folder(name.into())
        } else if Path::new(name).is_file() {
            return Err(Error::item("this is a file; give the folder that holds config.json"));
        } else {
            Location::Hub(Repo::named(name).ok_or_else(|| Error::item("there is no such folder"))?.into())
        };
        Ok(Self { location, used: BTreeMap::new() })
    }

    pub fn in_folder(folder: PathBuf) -> Self {
        Self { location: Location::Folder(folder), used: BTreeMap::new() }
    }

    /// The names of its files that are on this machine.
    pub fn stored(&self) -> Vec<String> {
        match &self.location {
            Location::Folder(folder) => files_under(folder),
            Location::Hub(repo) => repo.stored(),
        }
    }

    /// The names of all its files.
    pub async fn list(&mut self) -> Result<Vec<String>> {
        match &mut self.location {
            Location::Folder(folder) => Ok(files_under(folder)),
            Location::Hub(repo) => repo.list().await,
        }
    }

    /// The start of a file that has yet to be downloaded.
    pub async fn peek(&mut self, file: &str, bytes: usize) -> Result<Option<Vec<u8>>> {
        match &mut self.location {
            Location::Hub(repo) if workspace::stays_inside(file) => repo.peek(file, bytes).await,
            _ => Ok(None),
        }
    }

    pub fn revision(&self) -> Option<String> {
        match &self.location {
            Location::Folder(_) => None,
            Location::Hub(repo) => repo.commit(),
        }
    }

    pub async fn find(&mut self, file: &str) -> Result<Option<PathBuf>> {
        if !workspace::stays_inside(file) {
            return Err(Error::item(format!("its files point outside its folder, to {file}")));
        }
        let path = match &mut self.location {
            Location::Folder(folder) => Some(folder.join(file)).filter(|path| path.exists()),
            Location::Hub(repo) => repo.fetch(file).await?,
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
        let doubt = names.iter().find_map(|name| self.doubt(name));
        Err(doubt.unwrap_or_else(|| Error::item(format!("it has no {}", names.join(" or ")))))
    }

    /// For a file that was not found: the hub's error, if the model may have it all the same.
    pub fn doubt(&self, file: &str) -> Option<Error> {
        match &self.location {
            Location::Folder(_) => None,
            Location::Hub(repo) => repo.doubt(file),
        }
    }

    /// Whether the hub has ever answered 404 for it, even without saying what is missing.
    pub fn was_missing(&self, file: &str) -> bool {
        matches!(&self.location, Location::Hub(repo) if repo.snapshot.as_ref().is_some_and(|own| own.was_missing(file)))
    }

    /// One file, or the shards of a large model.
    pub async fn weights(&mut self) -> Result<Vec<PathBuf>> {
        #[derive(Deserialize)]
        struct Index {
            weight_map: BTreeMap<String, String>,
        }
        let path = self.require(&WEIGHTS).await?;
        if !path.ends_with(SHARD_INDEX) {
            return Ok(vec![path]);
        }
        let mut shards = Vec::new();
        for name in BTreeSet::from_iter(parse::<Index>(SHARD_INDEX, &path)?.weight_map.into_values()) {
            shards.push(self.require(&[&name]).await?);
        }
        Ok(shards)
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
