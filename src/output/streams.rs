//! Writes to standard output and standard error.

use std::io::{self, Write};

use crate::error::{Error, Result};
use crate::render::{Style, clean};

/// What became of printed text.
#[derive(PartialEq)]
pub(super) enum Printed {
    Delivered,
    /// The pipe is closed, so nobody reads the output any more.
    ReaderHasLeft,
}

/// Returns the style for standard output. Its width is the terminal's, or 80 columns without one.
pub(crate) fn terminal_style() -> Style {
    let width = match console::Term::stdout().size_checked() {
        Some((_rows, columns)) => usize::from(columns),
        None => 80,
    };
    let no_colour = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    Style { width: width.clamp(40, 160), colour: !no_colour && console::colors_enabled() }
}

/// Fails if standard output cannot be written, so that no work is done in vain.
pub(crate) fn check_stdout() -> Result<()> {
    #[cfg(unix)]
    try_empty_write().map_err(|cause| unwritable(&cause))?;
    Ok(())
}

/// Writes nothing to standard output, if that is a device. `/dev/full` refuses even this.
#[cfg(unix)]
fn try_empty_write() -> io::Result<()> {
    use std::io::IsTerminal;
    use std::os::fd::AsFd;
    use std::os::unix::fs::FileTypeExt;

    let mut stdout = std::fs::File::from(io::stdout().as_fd().try_clone_to_owned()?);
    if stdout.metadata()?.file_type().is_char_device() && !stdout.is_terminal() {
        let _written = stdout.write(&[])?;
    }
    Ok(())
}

fn unwritable(cause: &io::Error) -> Error {
    Error::invalid(format!("cannot write to standard output: {cause}"))
}

/// Prints to standard output. A closed pipe is not an error.
pub(crate) fn print(text: &str) -> Result<()> {
    try_print(text)?;
    Ok(())
}

/// Prints to standard output, and returns whether anyone is still reading.
pub(super) fn try_print(text: &str) -> Result<Printed> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Ok(()) => Ok(Printed::Delivered),
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(Printed::ReaderHasLeft),
        Err(cause) => Err(unwritable(&cause)),
    }
}

/// Prints one line to standard error. If that fails, there is nobody left to tell.
pub(crate) fn print_message(label: &str, message: &str) {
    let _ = writeln!(io::stderr(), "{}: {}", clean(label), clean(message));
}
