//! From a request to the function that answers it, and back.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, Query, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_NONE_MATCH};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use regex::bytes::Regex;
use serde_json::{Value, json};

use super::rows::Page;
use super::{Dashboard, cocoons, rows, snos, transcripts};
use crate::error::{Error, Kind};
use crate::runs::diff::{Diff, Tolerance};
use crate::runs::manifest::MANIFEST;
use crate::runs::stored::{ROWS, StoredRun};
use crate::store::sealed::Store;
use crate::workspace::watched_files::Stamp;
use crate::{digest, secrets};

const USUAL_PAGE: usize = 50;
const LONGEST_PAGE: usize = 500;
const JSON: &str = "application/json";

pub struct Refusal(pub StatusCode, pub String);

impl Refusal {
    fn bad(why: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, why.into())
    }

    fn unknown(what: &str) -> Self {
        Self(StatusCode::NOT_FOUND, format!("there is no such {what}"))
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(
            if error.kind == Kind::Usage { StatusCode::BAD_REQUEST } else { StatusCode::INTERNAL_SERVER_ERROR },
            error.message,
        )
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, [(CONTENT_TYPE, JSON)], json!({ "error": secrets::hidden_message(&self.1) }).to_string())
            .into_response()
    }
}

type Answer<T = String> = Result<T, Refusal>;

pub fn router(dashboard: Arc<Dashboard>) -> Router {
    Router::new()
        .route("/", get(async |headers: HeaderMap| asset("index.html", &headers)))
        .route("/assets/{*path}", get(async |Path(path): Path<String>, headers: HeaderMap| asset(&path, &headers)))
        .route("/manifest", data(|asked| Ok(json!(asked.run("run_id")?.shown_manifest()).to_string())))
        .route("/api/runs", data(|asked| Ok(asked.dashboard.index.listing())))
        .route("/api/rows", data(rows))
        .route("/api/sno", data(sno))
        .route("/api/series", data(series))
        .route("/api/diff", data(diff))
        .route("/api/transcripts", data(|asked| Ok(transcripts::list(&asked.dashboard.index).to_string())))
        .route("/api/transcript", data(transcript))
        .route("/api/cocoons", data(cocoons))
        .route("/api/cocoon", data(|asked| found(cocoons::read(&asked.store()?, asked.required("name")?)?, "cocoon")))
        .route("/api/seal", data(|asked| Ok(json!(asked.store()?.verify(None)?).to_string())))
        .fallback(async || Refusal::unknown("page"))
        .with_state(dashboard)
}

fn asset(path: &str, headers: &HeaderMap) -> Answer<Response> {
    let (content, media_type) = crate::workspace::shipped::asset(path).ok_or_else(|| Refusal::unknown("file"))?;
    Ok(revalidated(content.into_owned(), &media_type, headers))
}

/// A browser asks each time, and is spared a body that it already has.
fn revalidated(body: Vec<u8>, media_type: &str, asked: &HeaderMap) -> Response {
    let tag = format!("\"{}\"", &digest::of_bytes(&body)[..32]);
    let headers = [(CONTENT_TYPE, media_type), (CACHE_CONTROL, "no-cache"), (ETAG, &tag)];
    match asked.get(IF_NONE_MATCH).is_some_and(|known| known == &tag) {
        true => (StatusCode::NOT_MODIFIED, headers).into_response(),
        false => (headers, body).into_response(),
    }
}

/// JSON that is made on a thread of its own, since files and Lua block.
fn data(answer: fn(&Asked) -> Answer) -> MethodRouter<Arc<Dashboard>> {
    get(
        move |State(dashboard): State<Arc<Dashboard>>,
              Query(parameters): Query<Vec<(String, String)>>,
              headers: HeaderMap| async move {
            let work = move || {
                let body = secrets::hidden_page(&answer(&Asked { dashboard, parameters })?);
                Ok(revalidated(body.into_bytes(), JSON, &headers))
            };
            tokio::task::spawn_blocking(work)
                .await
                .unwrap_or_else(|crash| Err::<Response, Refusal>(Error::fatal(crash).into()))
        },
    )
}

struct Asked {
    dashboard: Arc<Dashboard>,
    parameters: Vec<(String, String)>,
}

impl Asked {
    fn all(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.parameters
            .iter()
            .filter(move |(key, value)| key == name && !value.is_empty())
            .map(|(_, value)| value.as_str())
    }

    fn text(&self, name: &'static str) -> Option<&str> {
        self.all(name).next()
    }

    fn required(&self, name: &'static str) -> Answer<&str> {
        self.text(name).ok_or_else(|| Refusal::bad(format!("{name} is missing")))
    }

    fn page(&self) -> Answer<Page> {
        let count = |name, usual| {
            self.text(name)
                .map_or(Ok(usual), str::parse)
                .map_err(|_| Refusal::bad(format!("{name} must be a whole number")))
        };
        Ok(Page { offset: count("offset", 0)?, limit: count("limit", USUAL_PAGE)?.min(LONGEST_PAGE) })
    }

    fn search(&self) -> Answer<Option<Regex>> {
        Ok(self.text("search").map(rows::searcher).transpose()?)
    }

    fn run(&self, name: &'static str) -> Answer<StoredRun> {
        let id = self.required(name)?;
        if id.contains(['/', '\\', '\0']) || matches!(id, "." | "..") {
            return Err(Refusal::bad(format!("{name} must be a run's id, not a path")));
        }
        let folder = self.dashboard.index.folder_of(id).ok_or_else(|| Refusal::unknown("run"))?;
        Ok(StoredRun::open(&folder).inspect(StoredRun::learn_keys)?)
    }

    fn store(&self) -> Answer<Store> {
        cocoons::store(&self.dashboard.index, self.text("store")).ok_or_else(|| Refusal::unknown("store"))
    }
}

fn found(value: Option<Value>, what: &str) -> Answer {
    value.map(|value| value.to_string()).ok_or_else(|| Refusal::unknown(what))
}

fn rows(asked: &Asked) -> Answer {
    let filters = asked.all("filter").map(|filter| filter.split_once(':')).collect::<Option<_>>();
    let query = rows::Query {
        page: asked.page()?,
        sort: asked.text("sort"),
        is_descending: asked.text("descending") == Some("true"),
        search: asked.search()?,
        filters: filters.ok_or_else(|| Refusal::bad("a filter is FIELD:VALUE"))?,
        filled: match asked.text("only") {
            None => None,
            Some("failed") => Some("error"),
            Some("flagged") => Some("issues"),
            Some(_) => return Err(Refusal::bad("only is failed or flagged")),
        },
    };
    Ok(rows::page(&asked.run("run_id")?, &query)?.to_string())
}

fn sno(asked: &Asked) -> Answer {
    let position = asked.required("position")?.parse().map_err(|_| Refusal::bad("position must be a whole number"))?;
    found(snos::of_row(&asked.run("run_id")?, position)?, "row")
}

fn series(asked: &Asked) -> Answer {
    let run = asked.run("run_id")?;
    let series = match asked.text("metric") {
        Some(metric) => (asked.dashboard.analyses.series)(&run, metric)?,
        None => rows::series(&run, asked.required("field")?, asked.text("weight"))?,
    };
    Ok(json!(series).to_string())
}

fn diff(asked: &Asked) -> Answer {
    let (page, runs) = (asked.page()?, [asked.run("a")?, asked.run("b")?]);
    let stamps: Vec<Stamp> =
        runs.iter().flat_map(|run| [MANIFEST, ROWS].map(|name| Stamp::of(&run.dir.join(name)))).collect();
    let last = || asked.dashboard.last_diff.lock().expect("no holder of the diff panics");
    let known = last().take_if(|(known, _)| *known == stamps);
    let mut diff = known.map_or_else(
        || (asked.dashboard.analyses.diff)(runs.each_ref(), &Tolerance::default()),
        |(_, diff)| Ok(diff),
    )?;
    let (flipped, mut shown) = (std::mem::take(&mut diff.flipped), json!(diff));
    shown["flipped"] = flipped.iter().skip(page.offset).take(page.limit).map(|flip| json!(flip)).collect();
    *last() = Some((stamps, Diff { flipped, ..diff }));
    Ok(shown.to_string())
}

fn transcript(asked: &Asked) -> Answer {
    found(transcripts::read(&asked.dashboard.index, asked.required("path")?)?, "transcript")
}

fn cocoons(asked: &Asked) -> Answer {
    let store = if asked.text("store").is_some() { Some(asked.store()?) } else { asked.store().ok() };
    Ok(cocoons::list(&asked.dashboard.index, store.as_ref(), &asked.page()?, asked.search()?.as_ref()).to_string())
}
