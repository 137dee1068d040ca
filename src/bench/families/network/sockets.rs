//! Opens a test's TCP streams. The listener drops whoever lacks the token, and sends them nothing.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use socket2::{Domain, Socket, Type};

use crate::bench::engine::Context;
use crate::error::{Error, Result};

const TOKEN_BYTES: usize = 16;

/// This is long enough for one lost SYN to be sent again.
const CONNECT_TIMEOUT: Duration = Duration::from_millis(2500);

/// The other host has to hear of the listener and start a worker first.
const ADMISSION_TIMEOUT: Duration = Duration::from_secs(120);

/// A stream on which nothing moves for this long has stalled.
pub(super) const STALL_TIMEOUT: Duration = Duration::from_secs(5);

/// Beyond this many silent callers the oldest is dropped, so that they cannot use up the descriptors.
const MAX_CALLERS: usize = 128;

/// What a sender needs to connect. It travels only over the launcher's pipe.
#[derive(Serialize, Deserialize)]
struct Invitation {
    address: SocketAddr,
    token: [u8; TOKEN_BYTES],
    streams: usize,
}

/// The receiver listens for `count` streams, and the sender opens as many as it is invited to.
pub(super) fn open(context: &Context<'_>, count: usize) -> Result<Vec<TcpStream>> {
    let address = context.driver.info().net.as_ref().and_then(|net| net.ip());
    let local_ip = address.ok_or_else(|| Error::unavailable("the interface has no address"))?;
    let streams = match &context.seat()?.invitation {
        Some(invitation) => connect(local_ip, invitation)?,
        None => listen(context, local_ip, count)?,
    };
    for stream in &streams {
        prepare(stream).map_err(|cause| Error::io("setting up a stream", &cause))?;
    }
    Ok(streams)
}

fn prepare(stream: &TcpStream) -> io::Result<()> {
    stream.set_nonblocking(false)?;
    stream.set_read_timeout(Some(STALL_TIMEOUT))?;
    stream.set_write_timeout(Some(STALL_TIMEOUT))
}

fn listen(context: &Context<'_>, local_ip: IpAddr, streams: usize) -> Result<Vec<TcpStream>> {
    let mut token = [0; TOKEN_BYTES];
    getrandom::fill(&mut token).map_err(|cause| {
        Error::unavailable(format!("the system gives no random token: {cause}"))
    })?;
    let (listener, address) = bind(local_ip).map_err(|cause| Error::io("listening", &cause))?;
    let invitation = serde_json::to_string(&Invitation { address, token, streams });
    (context.invite)(invitation.map_err(|cause| Error::driver(cause.to_string()))?);
    admit(&listener, &token, streams, context.io.beat)
}

fn bind(local_ip: IpAddr) -> io::Result<(TcpListener, SocketAddr)> {
    let listener = TcpListener::bind((local_ip, 0))?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;
    Ok((listener, address))
}

/// A connection that has yet to show the whole token.
struct Caller {
    stream: TcpStream,
    shown: Vec<u8>,
}

impl Caller {
    /// Reads what has arrived of the token, and tells whether the caller is still there.
    fn hear(&mut self) -> bool {
        let mut part = [0; TOKEN_BYTES];
        match self.stream.read(&mut part[self.shown.len()..]) {
            Ok(len) => {
                self.shown.extend_from_slice(&part[..len]);
                len > 0
            }
            Err(cause) => cause.kind() == io::ErrorKind::WouldBlock,
        }
    }
}

/// Accepts callers until `count` have shown the token. No caller is ever waited for, so a silent
/// one delays nobody.
fn admit(
    listener: &TcpListener,
    token: &[u8],
    count: usize,
    beat: &dyn Fn(),
) -> Result<Vec<TcpStream>> {
    let start = Instant::now();
    let mut callers = VecDeque::new();
    let mut admitted = Vec::new();
    while admitted.len() < count {
        if start.elapsed() > ADMISSION_TIMEOUT {
            return Err(Error::driver("the sender never arrived with its token"));
        }
        match listener.accept() {
            Ok((stream, _)) if stream.set_nonblocking(true).is_ok() => {
                callers.push_back(Caller { stream, shown: Vec::new() });
            }
            _ => std::thread::sleep(Duration::from_millis(2)),
        }
        for mut caller in std::mem::take(&mut callers) {
            if !caller.hear() {
                continue;
            }
            // Only a whole token is compared, so that it cannot be guessed byte by byte.
            if caller.shown.len() < TOKEN_BYTES {
                callers.push_back(caller);
            } else if caller.shown == token {
                admitted.push(caller.stream);
            }
        }
        if callers.len() > MAX_CALLERS {
            callers.pop_front();
        }
        beat();
    }
    Ok(admitted)
}

fn connect(local_ip: IpAddr, invitation: &str) -> Result<Vec<TcpStream>> {
    let invitation: Invitation = serde_json::from_str(invitation)
        .map_err(|cause| Error::driver(format!("the receiver's address is unreadable: {cause}")))?;
    if local_ip.is_ipv4() != invitation.address.is_ipv4() {
        return Err(Error::unavailable(
            "one interface has an IPv4 address, and the other has none",
        ));
    }
    let mut streams = Vec::new();
    for _ in 0..invitation.streams {
        streams.push(call(local_ip, &invitation).map_err(|cause| why_no_connection(&cause))?);
    }
    Ok(streams)
}

fn call(local_ip: IpAddr, invitation: &Invitation) -> io::Result<TcpStream> {
    let socket = Socket::new(Domain::for_address(invitation.address), Type::STREAM, None)?;
    socket.bind(&SocketAddr::new(local_ip, 0).into())?;
    socket.connect_timeout(&invitation.address.into(), CONNECT_TIMEOUT)?;
    let mut stream = TcpStream::from(socket);
    stream.write_all(&invitation.token)?;
    Ok(stream)
}

/// The receiver has just said that it listens, so whatever stops the connection lies between.
fn why_no_connection(cause: &io::Error) -> Error {
    let why = match cause.kind() {
        io::ErrorKind::TimedOut => "nothing came back, so a firewall drops it or the link is down",
        io::ErrorKind::ConnectionRefused => "it was refused, so a firewall rejects it",
        _ => &format!("a firewall or a missing route stops it: {cause}"),
    };
    Error::driver(format!("the receiver is up and listening, and cannot be reached: {why}"))
}
