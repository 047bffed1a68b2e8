//! A loopback HTTP server that answers with a closure and remembers what it was asked.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, mpsc};

use tiny_http::{Header, Request, Response};

pub type Reply = Response<Cursor<Vec<u8>>>;

pub struct Server {
    pub url: String,
    log: Arc<Mutex<Vec<String>>>,
    inner: Arc<tiny_http::Server>,
}

impl Server {
    pub fn start(mut answer: impl FnMut(&mut Request) -> Reply + Send + 'static) -> Self {
        let inner = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let server = Self { url: format!("http://{}", inner.server_addr()), log: Arc::default(), inner: inner.clone() };
        let log = server.log.clone();
        std::thread::spawn(move || {
            for mut request in inner.incoming_requests() {
                let line = format!("{} {} {}", request.method(), request.url(), header(&request, "range"));
                log.lock().unwrap().push(line.trim().to_owned());
                let reply = answer(&mut request);
                let _ = request.respond(reply);
            }
        });
        server
    }

    /// The requests since the last call.
    pub fn take_log(&self) -> Vec<String> {
        std::mem::take(&mut self.log.lock().unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.inner.unblock();
    }
}

/// For replies that no HTTP library would send. Each connection is closed after one.
pub struct RawServer {
    pub url: String,
    heads: mpsc::Receiver<String>,
}

impl RawServer {
    /// `answer` gets the request's line and headers, in lower case.
    pub fn start(mut answer: impl FnMut(&str, &TcpStream) -> io::Result<()> + Send + 'static) -> Self {
        let (listener, (log, heads)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let mut reader = BufReader::new(&stream);
                let lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
                let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                let _ = io::copy(&mut reader.take(length.unwrap_or(0)), &mut io::sink());
                let _ = log.send(head.clone());
                let _ = answer(&head, &stream);
            }
        });
        Self { url, heads }
    }

    /// The requests since the last call.
    pub fn take_log(&self) -> Vec<String> {
        self.heads.try_iter().collect()
    }
}

pub fn header(request: &Request, name: &'static str) -> String {
    request.headers().iter().find(|header| header.field.equiv(name)).map(|h| h.value.to_string()).unwrap_or_default()
}

pub fn reply(status: u16, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> Reply {
    let response = Response::from_data(body).with_status_code(status);
    headers
        .iter()
        .fold(response, |response, (name, value)| response.with_header(Header::from_bytes(*name, *value).unwrap()))
}
