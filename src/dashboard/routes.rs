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

const DEFAULT_PAGE_SIZE: usize = 50;
const MAX_PAGE_SIZE: usize = 500;
const JSON: &str = "application/json";

pub struct HttpError(pub StatusCode, pub String);

impl HttpError {
    fn bad_request(why: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, why.into())
    }

    fn not_found(what: &str) -> Self {
        Self(StatusCode::NOT_FOUND, format!("there is no such {what}"))
    }
}

impl From<Error> for HttpError {
    fn from(error: Error) -> Self {
        Self(
            if error.kind == Kind::Usage { StatusCode::BAD_REQUEST } else { StatusCode::INTERNAL_SERVER_ERROR },
            error.message,
        )
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        (self.0, [(CONTENT_TYPE, JSON)], json!({ "error": secrets::hidden_message(&self.1) }).to_string())
            .into_response()
    }
}

type ApiResult<T = String> = Result<T, HttpError>;

pub fn router(dashboard: Arc<Dashboard>) -> Router {
    Router::new()
        .route("/", get(async |headers: HeaderMap| asset("index.html", &headers)))
        .route("/assets/{*path}", get(async |Path(path): Path<String>, headers: HeaderMap| asset(&path, &headers)))
        .route("/manifest", json_route(|request| Ok(json!(request.run("run_id")?.shown_manifest()).to_string())))
        .route("/api/runs", json_route(|request| Ok(request.dashboard.index.listing())))
        .route("/api/rows", json_route(rows))
        .route("/api/sno", json_route(sno))
        .route("/api/series", json_route(series))
        .route("/api/diff", json_route(diff))
        .route("/api/transcripts", json_route(|request| Ok(transcripts::list(&request.dashboard.index).to_string())))
        .route("/api/transcript", json_route(transcript))
        .route("/api/cocoons", json_route(cocoons))
        .route(
            "/api/cocoon",
            json_route(|request| found(cocoons::read(&request.store()?, request.required("name")?)?, "cocoon")),
        )
        .route("/api/seal", json_route(|request| Ok(json!(request.store()?.verify(None)?).to_string())))
        .fallback(async || HttpError::not_found("page"))
        .with_state(dashboard)
}

fn asset(path: &str, headers: &HeaderMap) -> ApiResult<Response> {
    let (content, media_type) = crate::workspace::shipped::asset(path).ok_or_else(|| HttpError::not_found("file"))?;
    Ok(revalidated(content.into_owned(), &media_type, headers))
}

/// A browser asks each time, and is spared a body that it already has.
fn revalidated(body: Vec<u8>, media_type: &str, request: &HeaderMap) -> Response {
    let tag = format!("\"{}\"", &digest::of_bytes(&body)[..32]);
    let headers = [(CONTENT_TYPE, media_type), (CACHE_CONTROL, "no-cache"), (ETAG, &tag)];
    match request.get(IF_NONE_MATCH).is_some_and(|known| known == &tag) {
        true => (StatusCode::NOT_MODIFIED, headers).into_response(),
        false => (headers, body).into_response(),
    }
}

/// JSON that is made on a thread of its own, since files and Lua block.
fn json_route(answer: fn(&ApiRequest) -> ApiResult) -> MethodRouter<Arc<Dashboard>> {
    get(move |State(dashboard), Query(parameters), headers: HeaderMap| async move {
        let work = move || -> ApiResult<Response> {
            let body = secrets::hidden_page(&answer(&ApiRequest { dashboard, parameters })?);
            Ok(revalidated(body.into_bytes(), JSON, &headers))
        };
        tokio::task::spawn_blocking(work).await.map_err(Error::fatal)?
    })
}

struct ApiRequest {
    dashboard: Arc<Dashboard>,
    parameters: Vec<(String, String)>,
}

impl ApiRequest {
    fn all(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.parameters
            .iter()
            .filter(move |(key, value)| key == name && !value.is_empty())
            .map(|(_, value)| value.as_str())
    }

    fn text(&self, name: &'static str) -> Option<&str> {
        self.all(name).next()
    }

    fn required(&self, name: &'static str) -> ApiResult<&str> {
        self.text(name).ok_or_else(|| HttpError::bad_request(format!("{name} is missing")))
    }

    fn page(&self) -> ApiResult<Page> {
        let count = |name, default| {
            self.text(name)
                .map_or(Ok(default), str::parse)
                .map_err(|_| HttpError::bad_request(format!("{name} must be a whole number")))
        };
        Ok(Page { offset: count("offset", 0)?, limit: count("limit", DEFAULT_PAGE_SIZE)?.min(MAX_PAGE_SIZE) })
    }

    fn search(&self) -> ApiResult<Option<Regex>> {
        Ok(self.text("search").map(rows::search_pattern).transpose()?)
    }

    fn run(&self, name: &'static str) -> ApiResult<StoredRun> {
        let id = self.required(name)?;
        if id.contains(['/', '\\', '\0']) || matches!(id, "." | "..") {
            return Err(HttpError::bad_request(format!("{name} must be a run's id, not a path")));
        }
        let folder = self.dashboard.index.folder_of(id).ok_or_else(|| HttpError::not_found("run"))?;
        Ok(StoredRun::open(&folder).inspect(StoredRun::learn_keys)?)
    }

    fn store(&self) -> ApiResult<Store> {
        cocoons::store(&self.dashboard.index, self.text("store")).ok_or_else(|| HttpError::not_found("store"))
    }
}

fn found(value: Option<Value>, what: &str) -> ApiResult {
    value.map(|value| value.to_string()).ok_or_else(|| HttpError::not_found(what))
}

fn rows(request: &ApiRequest) -> ApiResult {
    let filters = request.all("filter").map(|filter| filter.split_once(':')).collect::<Option<_>>();
    let query = rows::Query {
        page: request.page()?,
        sort: request.text("sort"),
        is_descending: request.text("descending") == Some("true"),
        search: request.search()?,
        filters: filters.ok_or_else(|| HttpError::bad_request("a filter must have the form FIELD:VALUE"))?,
        filled: match request.text("only") {
            None => None,
            Some("failed") => Some("error"),
            Some("flagged") => Some("issues"),
            Some(_) => return Err(HttpError::bad_request("only must be 'failed' or 'flagged'")),
        },
    };
    Ok(rows::page(&request.run("run_id")?, &query)?.to_string())
}

fn sno(request: &ApiRequest) -> ApiResult {
    let position =
        request.required("position")?.parse().map_err(|_| HttpError::bad_request("position must be a whole number"))?;
    found(snos::of_row(&request.run("run_id")?, position)?, "row")
}

fn series(request: &ApiRequest) -> ApiResult {
    let run = request.run("run_id")?;
    let series = match request.text("metric") {
        Some(metric) => (request.dashboard.recompute.series)(&run, metric)?,
        None => rows::series(&run, request.required("field")?, request.text("weight"))?,
    };
    Ok(json!(series).to_string())
}

fn diff(request: &ApiRequest) -> ApiResult {
    let (page, runs) = (request.page()?, [request.run("a")?, request.run("b")?]);
    let stamps: Vec<Stamp> =
        runs.iter().flat_map(|run| [MANIFEST, ROWS].map(|name| Stamp::of(&run.dir.join(name)))).collect();
    let last = || request.dashboard.last_diff.lock().expect("no holder of the diff panics");
    let known = last().take_if(|(known, _)| *known == stamps);
    let mut diff = known.map_or_else(
        || (request.dashboard.recompute.diff)(runs.each_ref(), &Tolerance::default()),
        |(_, diff)| Ok(diff),
    )?;
    let (flipped, mut shown) = (std::mem::take(&mut diff.flipped), json!(diff));
    shown["flipped"] = flipped.iter().skip(page.offset).take(page.limit).map(|flip| json!(flip)).collect();
    *last() = Some((stamps, Diff { flipped, ..diff }));
    Ok(shown.to_string())
}

fn transcript(request: &ApiRequest) -> ApiResult {
    found(transcripts::read(&request.dashboard.index, request.required("path")?)?, "transcript")
}

fn cocoons(request: &ApiRequest) -> ApiResult {
    let store = if request.text("store").is_some() { Some(request.store()?) } else { request.store().ok() };
    Ok(cocoons::list(&request.dashboard.index, store.as_ref(), &request.page()?, request.search()?.as_ref())
        .to_string())
}
