//! Shows the dashboard in full-screen mode, reads the keys, and restores the terminal.

use std::io::{self, IsTerminal, Stdout};
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::crossterm::{cursor, execute, terminal};

use crate::process::{self, job_control};
use crate::render::{Dashboard, Scroll};
use crate::report::Snapshot;
use crate::sync::lock;

/// New samples wait this long at most, so that a fleet's are drawn together.
const DRAW_EVERY: Duration = Duration::from_millis(250);

/// The open screen. A thread of its own draws it, so that the keys work while a driver hangs.
pub(super) struct Screen(Arc<Mutex<ScreenState>>);

pub(super) struct ClosedScreen {
    /// The dashboard as it was last shown.
    pub dashboard: Dashboard,
    /// Whether the user pressed the key to quit.
    pub was_quit: bool,
}

struct ScreenState {
    dashboard: Dashboard,
    /// The terminal, or `None` while the job is stopped or in the background.
    terminal: Option<FullScreen>,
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
            && job_control::is_in_foreground()
            && console::Term::stdout().size_checked().is_some()
    }

    pub fn open(dashboard: Dashboard) -> io::Result<Self> {
        process::catch_rare_signals();
        let terminal = match enter_full_screen() {
            Ok(terminal) => Some(terminal),
            Err(error) => {
                restore_terminal();
                return Err(error);
            }
        };
        job_control::catch_signals();
        let state =
            ScreenState { dashboard, terminal, is_open: true, has_changed: true, was_quit: false };
        let screen = Self(Arc::new(Mutex::new(state)));
        let earlier_hook = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore_terminal();
            process::interrupt();
            earlier_hook(panic);
        }));
        let state = screen.0.clone();
        std::thread::Builder::new().spawn(move || {
            // Without its terminal, nobody is watching.
            if draw_and_read_keys(&state).is_err() {
                process::interrupt();
            }
        })?;
        Ok(screen)
    }

    pub fn show(&self, host: Option<&str>, snapshot: Snapshot) {
        let mut state = lock(&self.0);
        state.dashboard.record(host, snapshot);
        state.has_changed = true;
    }

    /// Restores the terminal, and returns what the screen was left with.
    pub fn close(self) -> ClosedScreen {
        let mut state = lock(&self.0);
        state.close();
        ClosedScreen { dashboard: std::mem::take(&mut state.dashboard), was_quit: state.was_quit }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        lock(&self.0).close();
    }
}

impl ScreenState {
    fn close(&mut self) {
        self.is_open = false;
        self.leave();
    }

    fn leave(&mut self) {
        if self.terminal.take().is_some() {
            restore_terminal();
        }
    }

    /// Draws the dashboard if it has changed, and returns whether this job has the terminal. It
    /// follows the job into the background and back.
    fn draw(&mut self) -> io::Result<bool> {
        // After a stop that could not be caught, the shell has changed the screen and its modes.
        if job_control::was_continued() {
            self.leave();
        }
        if self.terminal.is_none() && job_control::is_in_foreground() {
            self.terminal = Some(enter_full_screen()?);
            self.has_changed = true;
        }
        let Some(terminal) = &mut self.terminal else {
            let is_gone = !io::stdout().is_terminal();
            return if is_gone { Err(io::ErrorKind::NotConnected.into()) } else { Ok(false) };
        };
        if self.has_changed {
            self.has_changed = false;
            terminal.draw(|frame| self.dashboard.draw(frame))?;
        }
        Ok(true)
    }
}

/// The terminal in full-screen mode. It is never dropped, since that would print an error and panic
/// if the terminal has gone.
type FullScreen = ManuallyDrop<Terminal<CrosstermBackend<Stdout>>>;

fn enter_full_screen() -> io::Result<FullScreen> {
    terminal::enable_raw_mode()?;
    execute!(
        io::stdout(),
        terminal::EnterAlternateScreen,
        terminal::Clear(terminal::ClearType::All)
    )?;
    Terminal::new(CrosstermBackend::new(io::stdout())).map(ManuallyDrop::new)
}

fn restore_terminal() {
    let _ = execute!(io::stdout(), terminal::LeaveAlternateScreen, cursor::Show);
    let _ = terminal::disable_raw_mode();
}

fn draw_and_read_keys(state: &Mutex<ScreenState>) -> io::Result<()> {
    let mut event = None;
    loop {
        let mut state = lock(state);
        if !state.is_open || process::interrupted() {
            state.close();
            return Ok(());
        }
        let key = event.as_ref().and_then(|event: &Event| event.as_key_press_event());
        let action = if job_control::wants_stop() {
            Some(KeyAction::Suspend)
        } else {
            key.and_then(action_of_key)
        };
        match action {
            Some(action @ (KeyAction::Quit | KeyAction::Interrupt)) => {
                state.was_quit = action == KeyAction::Quit;
                state.close();
                process::interrupt();
                return Ok(());
            }
            Some(KeyAction::Suspend) => {
                state.leave();
                job_control::suspend();
            }
            Some(KeyAction::Scroll(how)) => state.dashboard.scroll(how),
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
enum KeyAction {
    Quit,
    Interrupt,
    Suspend,
    Scroll(Scroll),
}

fn action_of_key(key: KeyEvent) -> Option<KeyAction> {
    let with_control = key.modifiers.contains(KeyModifiers::CONTROL);
    Some(match key.code {
        // Ctrl and a backslash arrives as Ctrl-4.
        KeyCode::Char('c' | '4') if with_control => KeyAction::Interrupt,
        KeyCode::Char('z') if with_control => KeyAction::Suspend,
        KeyCode::Char('q' | 'Q') => KeyAction::Quit,
        KeyCode::Up | KeyCode::Char('k') => KeyAction::Scroll(Scroll::Lines(-1)),
        KeyCode::Down | KeyCode::Char('j') => KeyAction::Scroll(Scroll::Lines(1)),
        KeyCode::PageUp => KeyAction::Scroll(Scroll::Pages(-1)),
        KeyCode::PageDown | KeyCode::Char(' ') => KeyAction::Scroll(Scroll::Pages(1)),
        KeyCode::Home | KeyCode::Char('g') => KeyAction::Scroll(Scroll::Lines(isize::MIN)),
        KeyCode::End | KeyCode::Char('G') => KeyAction::Scroll(Scroll::Lines(isize::MAX)),
        _ => return None,
    })
}
