//! Requests to the hub, in bounded time and bytes. The token goes to the endpoint alone.

use std::io::Read;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use ureq::http::{Response, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::settings::{self, variable};
use crate::error::{Error, Result};
use crate::text;
use crate::units::{KIB, MIB, format_bytes};

const MAX_BYTES: u64 = 512 * MIB;
const MAX_REDIRECTS: usize = 8;
const MAX_TRIES: u32 = 3;
const MAX_WAIT: Duration = Duration::from_secs(5);

/// Each try waits this much longer, which also covers the rounding of the hub's whole seconds.
const BACKOFF: Duration = Duration::from_millis(500);

/// All requests together may take this many times the limit of one.
const TIMEOUTS_IN_ALL: u32 = 10;

pub(super) struct Client {
    agent: Agent,
    pub endpoint: String,
    /// The endpoint's scheme, host and port.
    origin: String,
    token: Option<String>,
    timeout: Duration,
    started: Instant,
    received_bytes: AtomicU64,
    /// After the first, nothing more is asked.
    failure: OnceLock<Error>,
}

impl Client {
    pub fn new(timeout: Duration) -> Result<Self> {
        let mut offline = ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"].into_iter();
        if let Some(name) = offline.find(|name| settings::is_on(name)) {
            return Err(Error::unavailable(format!(
                "it is not in the cache, and {name} forbids the network"
            )));
        }
        let endpoint = settings::endpoint();
        let origin = origin_of(&endpoint).ok_or_else(|| {
            Error::invalid("HF_ENDPOINT is no URL such as https://huggingface.co")
        })?;
        let config = Agent::config_builder()
            .tls_config(tls())
            .user_agent(concat!("devtool/", env!("CARGO_PKG_VERSION")))
            .timeout_global(Some(timeout))
            .http_status_as_error(false)
            // They are followed here, where it is known which host may have the token.
            .max_redirects(0);
        Ok(Self {
            agent: config.build().into(),
            endpoint,
            origin,
            token: token()?,
            timeout,
            started: Instant::now(),
            received_bytes: AtomicU64::new(0),
            failure: OnceLock::new(),
        })
    }

    pub fn failure(&self) -> Option<Error> {
        self.failure.get().cloned()
    }

    pub fn fail(&self, cause: Error) -> Error {
        self.failure.get_or_init(|| cause).clone()
    }

    /// A successful answer. Every try starts at `url`, since the hub signs a redirect for one
    /// range and a short time.
    pub fn get(&self, url: &str, range: Option<&str>) -> Result<Response<Body>> {
        let mut tries = 1;
        loop {
            let (response, was_redirected) = self.follow(url, range)?;
            let wait = wait_asked_by(&response);
            match response.status().as_u16() {
                200 | 206 => return Ok(response),
                408 | 429 | 500..=504 if tries < MAX_TRIES && wait <= Some(MAX_WAIT) => {
                    std::thread::sleep(wait.unwrap_or_default() + BACKOFF * tries);
                    tries += 1;
                }
                _ => {
                    let is_from_storage = was_redirected && range.is_some();
                    return Err(self.fail(self.refusal(&response, is_from_storage)));
                }
            }
        }
    }

    /// The answer after any redirects, and whether there were some.
    fn follow(&self, url: &str, range: Option<&str>) -> Result<(Response<Body>, bool)> {
        let mut url = url.to_owned();
        for redirects in 0..=MAX_REDIRECTS {
            let response = self.send(&url, range)?;
            match header(&response, "location") {
                Some(next) if response.status().is_redirection() => {
                    url = self.resolve(&url, next)?;
                }
                _ => return Ok((response, redirects > 0)),
            }
        }
        Err(self.fail(Error::unavailable("the hub redirects without end")))
    }

    fn send(&self, url: &str, range: Option<&str>) -> Result<Response<Body>> {
        self.check_limits()?;
        let mut request = self.agent.get(url);
        if let Some(range) = range {
            request = request.header("range", range);
        }
        if let Some(token) =
            self.token.as_ref().filter(|_| origin_of(url).as_ref() == Some(&self.origin))
        {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        request.call().map_err(|cause| self.lost(cause))
    }

    /// `next` as a whole URL.
    pub fn resolve(&self, url: &str, next: &str) -> Result<String> {
        let origin = origin_of(url).unwrap_or_default();
        let whole = match next.as_bytes() {
            [b'/', b'/', ..] => format!("{}:{next}", origin.split(':').next().unwrap_or_default()),
            [b'/', ..] => format!("{origin}{next}"),
            _ => next.to_owned(),
        };
        let is_safe = |next: String| next.starts_with("https:") || origin.starts_with("http:");
        match origin_of(&whole).is_some_and(is_safe) {
            true => Ok(whole),
            false => Err(self.fail(Error::unavailable(
                "the hub points to an address that is malformed or not encrypted",
            ))),
        }
    }

    /// At most `most` bytes of a body.
    pub fn read(&self, body: &mut impl Read, most: u64) -> Result<Vec<u8>> {
        self.check_limits()?;
        let mut bytes = Vec::new();
        body.take(most).read_to_end(&mut bytes).map_err(|cause| self.lost(cause.into()))?;
        self.received_bytes.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        Ok(bytes)
    }

    fn check_limits(&self) -> Result<()> {
        let longest = self.timeout.saturating_mul(TIMEOUTS_IN_ALL);
        let cause = if self.started.elapsed() > longest {
            format!(
                "the hub took over {} in all; try a longer --timeout",
                humantime::format_duration(longest)
            )
        } else if self.received_bytes.load(Ordering::Relaxed) > MAX_BYTES {
            format!(
                "its headers are over the limit of {}; name one quantisation",
                format_bytes(MAX_BYTES)
            )
        } else {
            return self.failure().map_or(Ok(()), Err);
        };
        Err(self.fail(Error::unavailable(cause)))
    }

    /// The library's own words are used only where they cannot hold a URL, which may be signed.
    fn lost(&self, cause: ureq::Error) -> Error {
        let cause = match cause {
            ureq::Error::Timeout(_) => {
                format!(
                    "no answer within {}; try a longer --timeout",
                    humantime::format_duration(self.timeout)
                )
            }
            ureq::Error::Io(cause) => cause.to_string(),
            ureq::Error::HostNotFound => "its name is unknown".to_owned(),
            ureq::Error::ConnectProxyFailed(_) | ureq::Error::InvalidProxyUrl => {
                "the proxy refused".to_owned()
            }
            ureq::Error::Protocol(_) => "its answer is not HTTP".to_owned(),
            _ => "the connection failed".to_owned(),
        };
        self.fail(Error::unavailable(format!("cannot read from {}: {cause}", self.origin)))
    }

    /// Nothing that the server wrote is repeated, since it may echo the token.
    fn refusal(&self, response: &Response<Body>, is_from_storage: bool) -> Error {
        let token = match self.token {
            Some(_) => "check that your token may read it",
            None => "set HF_TOKEN",
        };
        let message = header(response, "x-error-message").unwrap_or_default();
        let blames_token = message.contains("Invalid credentials") || message.contains("expired");
        match (response.status().as_u16(), header(response, "x-error-code")) {
            (401, _) if blames_token && self.token.is_some() => Error::invalid(
                "the hub refuses your token, which may have expired; replace or unset HF_TOKEN, \
                 or run hf auth login",
            ),
            (_, Some("GatedRepo")) => {
                Error::invalid(format!("it is gated; accept its terms on the hub, and {token}"))
            }
            (_, Some("RevisionNotFound")) => Error::invalid("the repository has no such revision"),
            (_, Some("EntryNotFound")) => Error::invalid("a file is missing from the repository"),
            (403, _) if message.contains("is disabled") => {
                Error::invalid("the hub has disabled this repository")
            }
            (status @ (401 | 403 | 404), None) if is_from_storage => Error::unavailable(format!(
                "the hub's storage answered with HTTP status {status}; try again, or check any proxy"
            )),
            (401 | 404, _) => Error::invalid(format!(
                "the hub has no such model; if it is private or gated, {token}"
            )),
            (403, _) => Error::invalid(format!(
                "the hub denies access; if it is gated, accept its terms, and {token}"
            )),
            (429, _) => {
                let wait = wait_asked_by(response);
                let when =
                    wait.map_or("later".to_owned(), |wait| format!("in {} s", wait.as_secs()));
                let advice = if self.token.is_none() { ", or set HF_TOKEN" } else { "" };
                Error::unavailable(format!(
                    "the hub's rate limit is reached; try again {when}{advice}"
                ))
            }
            (status, _) => {
                Error::unavailable(format!("the hub answered with HTTP status {status}"))
            }
        }
    }

    /// Whether a server has put the token into text that would be shown.
    pub fn is_revealing(&self, text: &str) -> bool {
        self.token.as_ref().is_some_and(|token| token.len() > 8 && text.contains(token))
    }
}

pub(super) fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// `RateLimit: "api";r=0;t=55` comes with every answer, so its time counts only if none remain.
fn wait_asked_by(response: &Response<Body>) -> Option<Duration> {
    let mut seconds = header(response, "retry-after");
    for limit in header(response, "ratelimit").unwrap_or_default().split(',') {
        let mut fields = limit.split(';').map(str::trim);
        if response.status() == 429 && fields.clone().any(|field| field == "r=0") {
            seconds = fields.find_map(|field| field.strip_prefix("t=")).or(seconds);
        }
    }
    seconds?.parse().ok().map(Duration::from_secs)
}

/// Without a user or a password.
fn origin_of(url: &str) -> Option<String> {
    let url: Uri = url.parse().ok()?;
    let scheme = url.scheme_str().filter(|scheme| matches!(*scheme, "http" | "https"))?;
    let port = url.port_u16().map(|port| format!(":{port}")).unwrap_or_default();
    Some(format!("{scheme}://{}{port}", url.host()?.to_lowercase()))
}

/// From the environment, or the file that `hf auth login` writes.
fn token() -> Result<Option<String>> {
    if settings::is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
        return Ok(None);
    }
    let saved = || {
        let file =
            settings::path("HF_TOKEN_PATH").or_else(|| Some(settings::home()?.join("token")))?;
        let text = text::read(std::fs::File::open(file), "", 4 * KIB).ok()?;
        Some(text.trim().to_owned()).filter(|token| !token.is_empty())
    };
    match variable("HF_TOKEN").or(variable("HUGGING_FACE_HUB_TOKEN")).or_else(saved) {
        Some(token) if !token.bytes().all(|byte| byte.is_ascii_graphic()) => Err(Error::invalid(
            "the token in HF_TOKEN or its file has spaces or other odd characters",
        )),
        token => Ok(token),
    }
}

/// The system's own TLS where it has one that is always there, and its certificates everywhere.
fn tls() -> TlsConfig {
    let config = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    #[cfg(any(windows, target_vendor = "apple"))]
    let config = config.provider(ureq::tls::TlsProvider::NativeTls);
    #[cfg(not(any(windows, target_vendor = "apple")))]
    #[allow(
        deprecated,
        reason = "ring lacks only post-quantum key exchange, and builds far quicker"
    )]
    let config =
        config.unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
    config.build()
}
