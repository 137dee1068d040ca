//! TCP from one host to another. The receiver times it, and compares every byte.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use super::sockets::{self, STALL_TIMEOUT};
use crate::bench::engine::{Batch, Context, RawResult, Rules, Samples, Sampling};
use crate::device::Timing;
use crate::error::{Error, Result};
use crate::report::Param;
use crate::statistics::hash;

/// The data repeats after this prime number of bytes, so a block that is lost or doubled shows.
/// It is small enough to stay in a core's cache.
const PERIOD_BYTES: usize = 131_071;

/// A read or a write moves at most this much.
const BLOCK_BYTES: usize = 128 << 10;

const WINDOWS: u32 = 10;
const MESSAGE_BYTES: usize = 64;
const UNTIMED_TRIPS: usize = 10;
const MIN_TRIPS: usize = 10;
const MAX_TRIPS: usize = 200;
const BEAT_EVERY: Duration = Duration::from_millis(100);

pub(super) fn rules(sampling: Sampling, seconds: f64) -> Rules {
    let budget = sampling.budget_or(seconds);
    // TCP starts slowly, and then overshoots.
    let warm_up = (budget / 4.0).min(1.0);
    Rules { warm_up, loads_device: false, ..Rules::in_samples(budget, WINDOWS.into()) }
}

/// The bytes that every stream carries, again and again.
struct Data(Vec<u8>);

impl Data {
    fn new() -> Self {
        let words = (0..).flat_map(|index| hash(index).to_le_bytes());
        let mut bytes: Vec<u8> = words.take(PERIOD_BYTES).collect();
        while bytes.len() < PERIOD_BYTES + BLOCK_BYTES {
            bytes.extend_from_within(..PERIOD_BYTES);
        }
        Self(bytes)
    }

    /// Returns `len` bytes from this offset in the stream. `len` is at most a block.
    fn at(&self, offset: u64, len: usize) -> &[u8] {
        &self.0[(offset % PERIOD_BYTES as u64) as usize..][..len]
    }

    fn check(&self, offset: u64, found: &[u8]) -> Result<()> {
        let wanted = self.at(offset, found.len());
        if found == wanted {
            return Ok(());
        }
        let alike = found.iter().zip(wanted).take_while(|(found, wanted)| found == wanted);
        let place = offset + alike.count() as u64;
        Err(Error::wrong_answer(format!("byte {place} of a stream arrived changed")))
    }
}

/// Returns the error for a connection that failed after it was made.
fn broken(cause: &io::Error) -> Error {
    Error::driver(match cause.kind() {
        io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => {
            format!("the connection was made, and then stalled for {} s", STALL_TIMEOUT.as_secs())
        }
        io::ErrorKind::UnexpectedEof => "the other host closed the connection early".to_owned(),
        _ => format!("the connection broke: {cause}"),
    })
}

fn batch(work: f64, time: Duration) -> Batch {
    // A coarse clock may not move at all during a trip within one machine.
    Batch { timing: Timing::new(time.as_secs_f64().max(1e-9), None), work }
}

/// Returns the number of streams. One core moves some tens of Gbit/s, and machines with faster
/// links have many cores.
fn stream_count() -> usize {
    (thread::available_parallelism().map_or(1, usize::from) / 4).clamp(4, 16)
}

pub(super) fn bandwidth(context: &mut Context<'_>) -> Result<RawResult> {
    let flow =
        Flow { data: Data::new(), bytes: AtomicU64::new(0), is_over: AtomicBool::new(false) };
    let streams = sockets::open(context, stream_count())?;
    let is_receiver = context.seat()?.leads();
    let batches = thread::scope(|scope| {
        let batches = if is_receiver {
            flow.receive_all(scope, &streams, context)
        } else {
            flow.send_all(scope, &streams, context)
        };
        flow.end(&streams);
        batches
    })?;
    let samples = Samples::from_batches(&batches, "TCP".to_owned());
    let result = RawResult::new(samples, "the payload that the receiver has read and compared");
    Ok(result.with("streams", Param::Integer(streams.len() as u64)))
}

/// What the threads of one end share.
struct Flow {
    data: Data,
    bytes: AtomicU64,
    is_over: AtomicBool,
}

type Thread<'scope> = ScopedJoinHandle<'scope, Result<()>>;

impl Flow {
    fn start<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        streams: &'scope [TcpStream],
        work: fn(&Self, &TcpStream) -> Result<()>,
    ) -> Result<Vec<Thread<'scope>>> {
        let mut threads = Vec::new();
        for stream in streams {
            let started = thread::Builder::new().spawn_scoped(scope, move || work(self, stream));
            threads.push(started.map_err(|cause| Error::io("starting a thread", &cause))?);
        }
        Ok(threads)
    }

    /// Wakes the threads that wait on a stream, and makes all of them return.
    fn end(&self, streams: &[TcpStream]) {
        self.is_over.store(true, Ordering::SeqCst);
        for stream in streams {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    /// Sends until the receiver closes the stream. Only the receiver knows whether that was early.
    fn send(&self, mut stream: &TcpStream) -> Result<()> {
        let mut offset = 0;
        while stream.write_all(self.data.at(offset, BLOCK_BYTES)).is_ok() {
            offset += BLOCK_BYTES as u64;
            self.bytes.fetch_add(BLOCK_BYTES as u64, Ordering::Relaxed);
        }
        Ok(())
    }

    fn send_all<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        streams: &'scope [TcpStream],
        context: &Context<'_>,
    ) -> Result<Vec<Batch>> {
        let start = Instant::now();
        let threads = self.start(scope, streams, Self::send)?;
        while !threads.iter().all(Thread::is_finished) {
            thread::sleep(Duration::from_millis(10));
            (context.io.beat)();
        }
        Ok(vec![batch(self.bytes.load(Ordering::Relaxed) as f64, start.elapsed())])
    }

    fn receive(&self, mut stream: &TcpStream) -> Result<()> {
        let mut block = vec![0; BLOCK_BYTES];
        let mut offset = 0;
        loop {
            let read = stream.read(&mut block);
            if self.is_over.load(Ordering::SeqCst) {
                return Ok(());
            }
            let len = match read {
                Ok(0) => return Err(broken(&io::ErrorKind::UnexpectedEof.into())),
                Ok(len) => len,
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => continue,
                Err(cause) => return Err(broken(&cause)),
            };
            self.data.check(offset, &block[..len])?;
            offset += len as u64;
            self.bytes.fetch_add(len as u64, Ordering::Relaxed);
        }
    }

    fn receive_all<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        streams: &'scope [TcpStream],
        context: &Context<'_>,
    ) -> Result<Vec<Batch>> {
        let threads = self.start(scope, streams, Self::receive)?;
        let rules = context.rules();
        self.window(rules.warm_up, &threads, context);
        let mut batches = Vec::new();
        for _ in 0..WINDOWS {
            batches.push(self.window(rules.budget / f64::from(WINDOWS), &threads, context));
        }
        self.end(streams);
        for thread in threads {
            thread.join().map_err(|_| Error::driver("a receiving thread gave up"))??;
        }
        Ok(batches)
    }

    /// Counts what arrives in so many seconds, and waits on while nothing has. A thread that ends
    /// has failed, which ends the wait.
    fn window(&self, seconds: f64, threads: &[Thread<'_>], context: &Context<'_>) -> Batch {
        let length = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
        let start = Instant::now();
        let before = self.bytes.load(Ordering::Relaxed);
        loop {
            let left = length.saturating_sub(start.elapsed());
            thread::sleep(left.clamp(Duration::from_millis(1), BEAT_EVERY));
            let arrived = self.bytes.load(Ordering::Relaxed) - before;
            let elapsed = start.elapsed();
            (context.io.beat)();
            if (elapsed >= length && arrived > 0) || threads.iter().any(Thread::is_finished) {
                return batch(arrived as f64, elapsed);
            }
        }
    }
}

pub(super) fn latency(context: &mut Context<'_>) -> Result<RawResult> {
    let data = Data::new();
    let streams = sockets::open(context, 1)?;
    let stream = streams.first().ok_or_else(|| Error::driver("no stream was offered"))?;
    stream.set_nodelay(true).map_err(|cause| broken(&cause))?;
    let batches = if context.seat()?.leads() {
        time_trips(stream, &data, context)?
    } else {
        echo(stream, context)
    };
    let samples = Samples::from_batches(&batches, "TCP".to_owned());
    Ok(RawResult::new(samples, "a round trip of 64 bytes"))
}

fn time_trips(mut stream: &TcpStream, data: &Data, context: &Context<'_>) -> Result<Vec<Batch>> {
    let mut batches = Vec::new();
    let mut spent = 0.0;
    for trip in 0..UNTIMED_TRIPS + MAX_TRIPS {
        let offset = (trip * MESSAGE_BYTES) as u64;
        let mut answer = [0; MESSAGE_BYTES];
        let start = Instant::now();
        stream.write_all(data.at(offset, MESSAGE_BYTES)).map_err(|cause| broken(&cause))?;
        stream.read_exact(&mut answer).map_err(|cause| broken(&cause))?;
        let time = start.elapsed();
        data.check(offset, &answer)?;
        (context.io.beat)();
        if trip >= UNTIMED_TRIPS {
            batches.push(batch(1.0, time));
            spent += time.as_secs_f64();
        }
        if spent >= context.rules().budget && batches.len() >= MIN_TRIPS {
            break;
        }
    }
    Ok(batches)
}

/// Sends each message back until the other host closes the stream.
fn echo(mut stream: &TcpStream, context: &Context<'_>) -> Vec<Batch> {
    let start = Instant::now();
    let mut message = [0; MESSAGE_BYTES];
    let mut trips = 1.0;
    while stream.read_exact(&mut message).is_ok() && stream.write_all(&message).is_ok() {
        trips += 1.0;
        (context.io.beat)();
    }
    vec![batch(trips, start.elapsed())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_byte_and_a_lost_block_are_found() {
        let data = Data::new();
        let offset = 5 * PERIOD_BYTES as u64 - 1;
        let mut block = data.at(offset, BLOCK_BYTES).to_vec();
        data.check(offset, &block).unwrap();
        assert!(data.check(offset - BLOCK_BYTES as u64, &block).is_err());
        block[BLOCK_BYTES - 1] ^= 1;
        let error = data.check(offset, &block).unwrap_err().to_string();
        assert!(error.contains(&format!("byte {}", offset + BLOCK_BYTES as u64 - 1)), "{error}");
    }
}
