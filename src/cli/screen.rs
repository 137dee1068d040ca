//! The terminal in full-screen mode: its keys, and giving it back.

use std::io::{self, IsTerminal, Stdout};
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::crossterm::{cursor, execute, terminal};

use super::job_control;
use crate::render::{Dashboard, Scroll};
use crate::report::Snapshot;
use crate::sync::lock;
use crate::worker::{self, platform};

/// New samples wait this long at most, so that a fleet's are drawn together.
const DRAW_EVERY: Duration = Duration::from_millis(250);

/// A thread of its own draws it, so that keys work while a driver hangs.
pub(super) struct Screen(Arc<Mutex<State>>);

struct State {
    dashboard: Dashboard,
    /// `None` while the job is stopped or in the background.
    terminal: Option<Taken>,
    is_open: bool,
    has_changed: bool,
    was_quit: bool,
}

impl Screen {
    pub fn is_possible() -> bool {
        // On Windows, asking for colour is also what turns escape sequences on.
        let has_escapes = console::Term::stdout().features().colors_supported()
            || std::env::var("TERM").is_ok_and(|term| term != "dumb");
        has_escapes
            && io::stdout().is_terminal()
            && platform::is_in_foreground()
            && console::Term::stdout().size_checked().is_some()
    }

    pub fn open(dashboard: Dashboard) -> io::Result<Self> {
        worker::catch_rare_signals();
        let terminal = Some(take().inspect_err(|_| give_back())?);
        job_control::catch_signals();
        let state =
            State { dashboard, terminal, is_open: true, has_changed: true, was_quit: false };
        let screen = Self(Arc::new(Mutex::new(state)));
        let earlier_hook = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            give_back();
            worker::interrupt();
            earlier_hook(panic);
        }));
        let state = screen.0.clone();
        std::thread::Builder::new().spawn(move || {
            // Without its terminal, nobody is watching.
            if serve(&state).is_err() {
                worker::interrupt();
            }
        })?;
        Ok(screen)
    }

    pub fn show(&self, host: Option<&str>, snapshot: Snapshot) {
        let mut state = lock(&self.0);
        state.dashboard.record(host, snapshot);
        state.has_changed = true;
    }

    /// What it showed last, and whether the user quit.
    pub fn close(self) -> (Dashboard, bool) {
        let mut state = lock(&self.0);
        state.close();
        (std::mem::take(&mut state.dashboard), state.was_quit)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        lock(&self.0).close();
    }
}

impl State {
    fn close(&mut self) {
        self.is_open = false;
        self.leave();
    }

    fn leave(&mut self) {
        if self.terminal.take().is_some() {
            give_back();
        }
    }

    /// Follows the job into the background and back. It tells whether the terminal is ours.
    fn draw(&mut self) -> io::Result<bool> {
        // After a stop that could not be caught, the shell has changed the screen and its modes.
        if job_control::was_continued() {
            self.leave();
        }
        if self.terminal.is_none() && platform::is_in_foreground() {
            self.terminal = Some(take()?);
            self.has_changed = true;
        }
        let Some(terminal) = &mut self.terminal else {
            let is_gone = !io::stdout().is_terminal();
            return if is_gone { Err(io::ErrorKind::NotConnected.into()) } else { Ok(false) };
        };
        if std::mem::take(&mut self.has_changed) {
            terminal.draw(|frame| self.dashboard.draw(frame))?;
        }
        Ok(true)
    }
}

/// Never dropped, since that would print an error, and panic, on a terminal that has gone.
type Taken = ManuallyDrop<Terminal<CrosstermBackend<Stdout>>>;

fn take() -> io::Result<Taken> {
    terminal::enable_raw_mode()?;
    execute!(
        io::stdout(),
        terminal::EnterAlternateScreen,
        terminal::Clear(terminal::ClearType::All)
    )?;
    Terminal::new(CrosstermBackend::new(io::stdout())).map(ManuallyDrop::new)
}

fn give_back() {
    let _ = execute!(io::stdout(), terminal::LeaveAlternateScreen, cursor::Show);
    let _ = terminal::disable_raw_mode();
}

fn serve(state: &Mutex<State>) -> io::Result<()> {
    let mut event = None;
    loop {
        let mut state = lock(state);
        if !state.is_open || worker::interrupted() {
            state.close();
            return Ok(());
        }
        let key = event.as_ref().and_then(|event: &Event| event.as_key_press_event());
        let signalled = job_control::wants_stop().then_some(Action::Suspend);
        match signalled.or(key.and_then(action)) {
            Some(action @ (Action::Quit | Action::Interrupt)) => {
                state.was_quit = action == Action::Quit;
                state.close();
                worker::interrupt();
                return Ok(());
            }
            Some(Action::Suspend) => {
                state.leave();
                job_control::stop();
            }
            Some(Action::Scroll(how)) => state.dashboard.scroll(how),
            None => {}
        }
        state.has_changed |= event.take().is_some();
        let has_terminal = state.draw()?;
        drop(state);
        if !has_terminal {
            std::thread::sleep(DRAW_EVERY);
        } else if event::poll(DRAW_EVERY)? {
            event = Some(event::read()?);
        }
    }
}

#[derive(PartialEq)]
enum Action {
    Quit,
    Interrupt,
    Suspend,
    Scroll(Scroll),
}

fn action(key: KeyEvent) -> Option<Action> {
    let with_control = key.modifiers.contains(KeyModifiers::CONTROL);
    Some(match key.code {
        // Ctrl and a backslash arrives as Ctrl-4.
        KeyCode::Char('c' | '4') if with_control => Action::Interrupt,
        KeyCode::Char('z') if with_control => Action::Suspend,
        KeyCode::Char('q' | 'Q') => Action::Quit,
        KeyCode::Up | KeyCode::Char('k') => Action::Scroll(Scroll::Lines(-1)),
        KeyCode::Down | KeyCode::Char('j') => Action::Scroll(Scroll::Lines(1)),
        KeyCode::PageUp => Action::Scroll(Scroll::Pages(-1)),
        KeyCode::PageDown | KeyCode::Char(' ') => Action::Scroll(Scroll::Pages(1)),
        KeyCode::Home | KeyCode::Char('g') => Action::Scroll(Scroll::Lines(isize::MIN)),
        KeyCode::End | KeyCode::Char('G') => Action::Scroll(Scroll::Lines(isize::MAX)),
        _ => return None,
    })
}
