//! Sends requests to the hub, within limits on time and bytes. Only the endpoint gets the token.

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
    /// The first failure. Once there is one, no more requests are sent.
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
            Error::invalid("HF_ENDPOINT is not a URL such as https://huggingface.co")
        })?;
        let config = Agent::config_builder()
            .tls_config(tls())
            .user_agent(concat!("devtool/", env!("CARGO_PKG_VERSION")))
            .timeout_global(Some(timeout))
            .http_status_as_error(false)
            // `follow` handles redirects, because it is known here which host may have the token.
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

    /// Records a failure unless there already is one, and returns the first.
    pub fn fail(&self, cause: Error) -> Error {
        self.failure.get_or_init(|| cause).clone()
    }

    /// Returns a successful response, after a few more tries if the hub is busy. Every try starts
    /// at `url`, since the hub signs a redirect for one range and a short time.
    pub fn get(&self, url: &str, range: Option<&str>) -> Result<Response<Body>> {
        let mut tries = 1;
        loop {
            let (response, was_redirected) = self.follow(url, range)?;
            let wait = wait_asked_by(&response).unwrap_or_default();
            match response.status().as_u16() {
                200 | 206 => return Ok(response),
                408 | 429 | 500..=504 if tries < MAX_TRIES && wait <= MAX_WAIT => {
                    std::thread::sleep(wait + BACKOFF * tries);
                    tries += 1;
                }
                _ => {
                    let is_from_storage = was_redirected && range.is_some();
                    return Err(self.fail(self.refusal(&response, is_from_storage)));
                }
            }
        }
    }

    /// Follows any redirects, and returns the last response and whether there were some.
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
        let is_endpoint = origin_of(url).as_ref() == Some(&self.origin);
        if is_endpoint && let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        request.call().map_err(|cause| self.lost(cause))
    }

    /// Turns `next`, which the response from `url` points to, into a whole URL.
    pub fn resolve(&self, url: &str, next: &str) -> Result<String> {
        let origin = origin_of(url).unwrap_or_default();
        let whole = match next.as_bytes() {
            [b'/', b'/', ..] => format!("{}:{next}", origin.split(':').next().unwrap_or_default()),
            [b'/', ..] => format!("{origin}{next}"),
            _ => next.to_owned(),
        };
        // An encrypted address may lead only to another encrypted one.
        let is_safe = origin_of(&whole).is_some_and(|next_origin| {
            next_origin.starts_with("https:") || origin.starts_with("http:")
        });
        if !is_safe {
            let cause = "the hub points to an address that is malformed or not encrypted";
            return Err(self.fail(Error::unavailable(cause)));
        }
        Ok(whole)
    }

    /// Reads at most `max_bytes` of a body.
    pub fn read(&self, body: &mut impl Read, max_bytes: u64) -> Result<Vec<u8>> {
        self.check_limits()?;
        let mut bytes = Vec::new();
        body.take(max_bytes).read_to_end(&mut bytes).map_err(|cause| self.lost(cause.into()))?;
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
            return match self.failure() {
                Some(earlier) => Err(earlier),
                None => Ok(()),
            };
        };
        Err(self.fail(Error::unavailable(cause)))
    }

    /// Records a failed connection. The library's own words are used only where they cannot hold a
    /// URL, which may be signed.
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

    /// Explains an unsuccessful response. Nothing that the server wrote is repeated, since it may
    /// echo the token.
    fn refusal(&self, response: &Response<Body>, is_from_storage: bool) -> Error {
        let token_advice = match self.token {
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
            (_, Some("GatedRepo")) => Error::invalid(format!(
                "it is gated; accept its terms on the hub, and {token_advice}"
            )),
            (_, Some("RevisionNotFound")) => Error::invalid("the repository has no such revision"),
            (_, Some("EntryNotFound")) => Error::invalid("a file is missing from the repository"),
            (403, _) if message.contains("is disabled") => {
                Error::invalid("the hub has disabled this repository")
            }
            (status @ (401 | 403 | 404), None) if is_from_storage => Error::unavailable(format!(
                "the hub's storage answered with HTTP status {status}; try again, or check any proxy"
            )),
            (401 | 404, _) => Error::invalid(format!(
                "the hub has no such model; if it is private or gated, {token_advice}"
            )),
            (403, _) => Error::invalid(format!(
                "the hub denies access; if it is gated, accept its terms, and {token_advice}"
            )),
            (429, _) => {
                let when = match wait_asked_by(response) {
                    Some(wait) => format!("in {} s", wait.as_secs()),
                    None => "later".to_owned(),
                };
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

    /// Returns whether a server has put the token into text that would be shown.
    pub fn is_revealing(&self, text: &str) -> bool {
        self.token.as_ref().is_some_and(|token| token.len() > 8 && text.contains(token))
    }
}

pub(super) fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// Returns how long the hub asks to wait. `RateLimit: "api";r=0;t=55` comes with every response, so
/// its time counts only if no requests remain.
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

/// Returns a URL's scheme, host and port, without any user or password.
fn origin_of(url: &str) -> Option<String> {
    let url: Uri = url.parse().ok()?;
    let scheme = url.scheme_str().filter(|scheme| matches!(*scheme, "http" | "https"))?;
    let port = url.port_u16().map(|port| format!(":{port}")).unwrap_or_default();
    Some(format!("{scheme}://{}{port}", url.host()?.to_lowercase()))
}

/// Returns the token from the environment, or else the saved one.
fn token() -> Result<Option<String>> {
    if settings::is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
        return Ok(None);
    }
    match variable("HF_TOKEN").or(variable("HUGGING_FACE_HUB_TOKEN")).or_else(saved_token) {
        Some(token) if !token.bytes().all(|byte| byte.is_ascii_graphic()) => Err(Error::invalid(
            "the token in HF_TOKEN or its file has spaces or other odd characters",
        )),
        token => Ok(token),
    }
}

/// Reads the token from the file that `hf auth login` writes.
fn saved_token() -> Option<String> {
    let file = settings::path("HF_TOKEN_PATH").or_else(|| Some(settings::home()?.join("token")))?;
    let text = text::read(std::fs::File::open(file), "", 4 * KIB).ok()?;
    let token = text.trim();
    if token.is_empty() { None } else { Some(token.to_owned()) }
}

/// Chooses the system's own TLS on systems that always have one, and the system's certificates
/// everywhere.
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
