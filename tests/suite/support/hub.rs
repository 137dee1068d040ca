//! A stand-in for the Hugging Face hub, on a port of this machine.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::json;

/// The one token that the hub takes.
pub const TOKEN: &str = "hf_verySecretToken";

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub target: String,
    /// The headers, with their names in lower case.
    pub headers: BTreeMap<String, String>,
}

impl Request {
    pub fn is_for_a_file(&self) -> bool {
        self.target.contains("/resolve/")
    }

    /// Returns the first and the last byte that the request asks for.
    pub fn range(&self) -> Option<(usize, usize)> {
        let (first, last) = self.headers.get("range")?.strip_prefix("bytes=")?.split_once('-')?;
        Some((first.parse().ok()?, last.parse().ok()?))
    }
}

#[derive(Clone)]
pub struct Answer {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
    /// Whether the hub promises more than this body, and then sends nothing more.
    pub stalls: bool,
}

impl Answer {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into(), stalls: false }
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}

/// The repository `org/model`, at the revisions `main` and `v2`.
#[derive(Clone)]
pub struct Files(pub Vec<(&'static str, Vec<u8>)>);

impl Files {
    /// Answers as the real hub does.
    /// A bad token is refused even for a public model, and every answer
    /// tells of the rate limit. Files are redirected to addresses that are good for one range.
    pub fn answer(&self, request: &Request) -> Answer {
        let token = request.headers.get("authorization");
        let answer = if token.is_some_and(|token| *token != format!("Bearer {TOKEN}")) {
            Answer::new(401, "")
                .with("x-error-message", "Invalid credentials in Authorization header")
        } else {
            self.route(request)
        };
        answer.with("ratelimit", r#""api";r=499;t=280"#)
    }

    fn route(&self, request: &Request) -> Answer {
        let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
        let words: Vec<&str> = path.splitn(6, '/').collect();
        let signature = request.headers.get("range").cloned().unwrap_or_default();
        match words[1..] {
            ["api", "models", "org", "model", "tree/main" | "tree/v2"] => self.listing(),
            ["api", "models", "org", "model", _] => {
                Answer::new(404, "").with("x-error-code", "RevisionNotFound")
            }
            ["org", "model", "resolve", _, file] => {
                let host = &request.headers["host"];
                Answer::new(302, "")
                    .with("location", format!("http://{host}/cdn/{file}?{signature}"))
            }
            ["cdn", ..] if query != signature => Answer::new(403, "Auth failed: invalid range"),
            ["cdn", ..] => {
                let file = self.file(path);
                let (first, last) = request.range().unwrap();
                Answer::new(206, &file[first..=last])
                    .with("content-range", format!("bytes {first}-{last}/{}", file.len()))
            }
            _ => Answer::new(401, "").with("x-error-message", "Invalid username or password."),
        }
    }

    pub fn listing(&self) -> Answer {
        let entry = |(path, bytes): &(_, Vec<u8>)| json!({ "type": "file", "path": path, "size": bytes.len() });
        Answer::new(200, json!(self.0.iter().map(entry).collect::<Vec<_>>()).to_string())
    }

    /// Returns the file whose name ends this URL.
    pub fn file(&self, url: &str) -> &[u8] {
        &self.0.iter().find(|(name, _)| url.replace("%20", " ").ends_with(name)).unwrap().1
    }
}

type Log = Mutex<Vec<(Request, usize)>>;

pub struct Hub {
    pub url: String,
    log: Arc<Log>,
}

impl Hub {
    pub fn new(answer: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let log = Arc::default();
        let shared = Arc::new((answer, Arc::clone(&log)));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = Arc::clone(&shared);
                std::thread::spawn(move || serve(&stream, &shared.0, &shared.1));
            }
        });
        Self { url, log }
    }

    pub fn of(files: Files) -> Self {
        Self::new(move |request| files.answer(request))
    }

    pub fn requests(&self) -> Vec<Request> {
        self.log.lock().unwrap().iter().map(|(request, _)| request.clone()).collect()
    }

    pub fn sent_bytes(&self) -> usize {
        self.log.lock().unwrap().iter().map(|(_, bytes)| bytes).sum()
    }
}

/// Answers requests until the client leaves.
/// As a proxy, it answers in the place of whatever host is asked for.
fn serve(mut stream: &TcpStream, answer: &dyn Fn(&Request) -> Answer, log: &Log) -> Option<()> {
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
    loop {
        let first = lines.next()?;
        let mut words = first.split(' ').map(str::to_owned);
        let headers = lines.by_ref().map_while(|line| {
            line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        });
        let request =
            Request { method: words.next()?, target: words.next()?, headers: headers.collect() };
        let Answer { status, headers, body, stalls } =
            if request.method == "CONNECT" { Answer::new(200, "") } else { answer(&request) };
        log.lock().unwrap().push((request, body.len()));
        let length = body.len() + usize::from(stalls);
        let mut head = format!("HTTP/1.1 {status} X\r\ncontent-length: {length}\r\n");
        head.extend(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        stream.write_all(&[head.as_bytes(), b"\r\n", &body].concat()).ok()?;
    }
}
