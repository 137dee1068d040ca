//! The crate's one error type.

use std::fmt;

/// The words that start a result's reason if the device computed a wrong answer.
pub(crate) const WRONG_ANSWER: &str = "wrong answer";

/// The result of a fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kind of an error, for callers that react to the cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A name, size, offset or option makes no sense.
    InvalidInput,
    /// The device, or something that it needs, is not on this machine or not allowed.
    Unavailable,
    /// The device cannot do what was asked.
    Unsupported,
    /// The device is full now. The same request may succeed later.
    OutOfMemory,
    /// The request can never fit on this device.
    TooLarge,
    /// A driver or the operating system failed.
    Driver,
    /// The device returned a wrong answer.
    WrongAnswer,
}

/// An error that keeps the operation, the device and the driver's own code.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    operation: Option<&'static str>,
    device: Option<String>,
    code: Option<i64>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details { kind, message, operation: None, device: None, code: None }))
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    /// Returns the error for bad input in a user's file.
    pub(crate) fn in_file(name: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self::invalid(format!("{name}: {cause}"))
    }

    pub(crate) fn unavailable(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub(crate) fn driver(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Driver, message)
    }

    pub(crate) fn wrong_answer(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::WrongAnswer, format!("{WRONG_ANSWER}: {}", message.into()))
    }

    /// Returns the error for a driver or system call that returned `code`.
    pub(crate) fn call(kind: ErrorKind, operation: &'static str, code: i64, text: &str) -> Self {
        let mut error = Self::new(kind, format!("{text} (code {code})")).during(operation);
        error.0.code = Some(code);
        error
    }

    pub(crate) fn io(operation: &'static str, cause: &std::io::Error) -> Self {
        use std::io::ErrorKind as Io;
        let kind = match cause.kind() {
            Io::OutOfMemory | Io::StorageFull | Io::QuotaExceeded => ErrorKind::OutOfMemory,
            Io::FileTooLarge => ErrorKind::TooLarge,
            Io::NotFound | Io::PermissionDenied | Io::ReadOnlyFilesystem => ErrorKind::Unavailable,
            _ => ErrorKind::Driver,
        };
        let mut error = Self::new(kind, cause.to_string()).during(operation);
        error.0.code = cause.raw_os_error().map(i64::from);
        error
    }

    /// Records the call that failed.
    pub(crate) fn during(mut self, operation: &'static str) -> Self {
        self.0.operation = Some(operation);
        self
    }

    /// Records the device that failed, unless the error already names one.
    pub(crate) fn on(mut self, device: impl fmt::Display) -> Self {
        self.0.device.get_or_insert_with(|| device.to_string());
        self
    }

    /// Appends the cause or the remedy.
    pub(crate) fn because(mut self, advice: impl fmt::Display) -> Self {
        self.0.message = format!("{}; {advice}", self.0.message);
        self
    }

    /// Returns the kind of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Returns the name of the call that failed, such as `cuMemAlloc`.
    pub fn operation(&self) -> Option<&str> {
        self.0.operation
    }

    /// Returns the name of the device that failed.
    pub fn device(&self) -> Option<&str> {
        self.0.device.as_deref()
    }

    /// Returns the driver's or the operating system's own error number.
    pub fn driver_code(&self) -> Option<i64> {
        self.0.code
    }

    /// Returns the message without the device, for places that already name it.
    pub(crate) fn reason(&self) -> String {
        match self.0.operation {
            Some(operation) => format!("{operation} failed: {}", self.0.message),
            None => self.0.message.clone(),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(device) = &self.0.device {
            write!(f, "{device}: ")?;
        }
        f.write_str(&self.reason())
    }
}

impl std::error::Error for Error {}

/// Runs `call`, and turns a panic into an error. Some dependencies panic on a broken driver.
pub(crate) fn contain<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(call)).unwrap_or_else(|payload| {
        let text = if let Some(text) = payload.downcast_ref::<String>() {
            text.as_str()
        } else if let Some(text) = payload.downcast_ref::<&str>() {
            *text
        } else {
            "no message"
        };
        Err(Error::driver(format!("the driver's bindings gave up: {text}")))
    })
}

/// Returns "; did you mean ...?" with the nearest of `known`, or an empty string if none is near.
pub(crate) fn suggestion<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let typed = typed.to_lowercase();
    let mut nearest = None;
    let mut min_distance = usize::MAX;
    for name in known {
        let distance = strsim::damerau_levenshtein(&typed, &name.to_lowercase());
        let max_distance = (name.len() / 3).max(1);
        if distance <= max_distance && distance < min_distance {
            nearest = Some(name);
            min_distance = distance;
        }
    }
    match nearest {
        Some(name) => format!("; did you mean '{name}'?"),
        None => String::new(),
    }
}
