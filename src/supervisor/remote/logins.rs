//! Limits how many hosts log in at a time.

use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender};

use crate::sync::lock;

/// A channel that holds one token for each login that may start.
pub(super) struct LoginTurns {
    give_back: Sender<()>,
    free: Mutex<Receiver<()>>,
}

/// The right to log in. Dropping it lets the next host log in.
pub(super) struct LoginTurn<'a>(&'a LoginTurns);

impl LoginTurns {
    pub fn new(count: usize) -> Self {
        let (give_back, free) = mpsc::channel();
        for _ in 0..count {
            let _ = give_back.send(());
        }
        Self { give_back, free: Mutex::new(free) }
    }

    pub fn wait_for_turn(&self) -> LoginTurn<'_> {
        let _ = lock(&self.free).recv();
        LoginTurn(self)
    }
}

impl Drop for LoginTurn<'_> {
    fn drop(&mut self) {
        let _ = self.0.give_back.send(());
    }
}
