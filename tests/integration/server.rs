//! An HTTP server on loopback that answers with a closure and remembers what it was asked.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, mpsc};

/// Gives each connection a thread. Returns the server's URL.
pub fn listen(serve: impl Fn(TcpStream) -> Option<()> + Send + Sync + 'static) -> String {
    let (listener, serve) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(serve));
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let serve = serve.clone();
            std::thread::spawn(move || serve(stream));
        }
    });
    url
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// By their names in lower case.
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn read(reader: &mut impl BufRead) -> Option<Self> {
        let head: Vec<String> = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let mut words = head.first()?.split(' ').map(String::from);
        let fields = head[1..].iter().filter_map(|line| line.split_once(": "));
        let headers: HashMap<_, _> = fields.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body).ok()?;
        Some(Self { method: words.next()?, path: words.next()?, headers, body })
    }

    /// Empty if it was not sent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }
}

/// The head and the body.
pub type Reply = (String, Vec<u8>);

pub fn reply(status: u16, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> Reply {
    let body = body.into();
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    (format!("HTTP/1.1 {status} X\r\n{headers}content-length: {}\r\nconnection: close\r\n\r\n", body.len()), body)
}

/// It closes each connection after one reply.
pub struct Server {
    pub url: String,
    requests: mpsc::Receiver<Request>,
}

impl Server {
    pub fn start(mut answer: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        Self::raw(move |request, mut stream| {
            let (head, body) = answer(request);
            stream.write_all(&[head.as_bytes(), if request.method == "HEAD" { &[] } else { &body }].concat())
        })
    }

    pub fn always(status: u16) -> Self {
        Self::start(move |_| reply(status, &[], ""))
    }

    /// For replies that break the protocol, or never end.
    pub fn raw(answer: impl FnMut(&Request, &TcpStream) -> io::Result<()> + Send + 'static) -> Self {
        let (answer, (log, requests)) = (Mutex::new(answer), mpsc::channel());
        let url = listen(move |stream| {
            let request = Request::read(&mut BufReader::new(&stream))?;
            let _ = log.send(request.clone());
            answer.lock().unwrap()(&request, &stream).ok()
        });
        Self { url, requests }
    }

    /// The requests since the last call.
    pub fn take(&self) -> Vec<Request> {
        self.requests.try_iter().collect()
    }

    /// The same, each as its method, its path and any range.
    pub fn take_log(&self) -> Vec<String> {
        let line = |request: &Request| format!("{} {} {}", request.method, request.path, request.header("range"));
        self.take().iter().map(|request| line(request).trim().to_owned()).collect()
    }
}
