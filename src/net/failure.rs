//! Why an attempt at a request failed, which decides whether it is retried.

use std::time::Duration;

use crate::error::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The server has too much to do, so fewer requests should be sent.
    Overloaded,
    Unreachable,
    /// Any other failure that may not happen again.
    Transient,
    /// A complete reply that cannot be parsed.
    Malformed,
    /// The account is paused until its bill is paid.
    PaymentRequired,
    Unauthorized,
    Permanent,
    /// This process stopped the attempt, as when its caller is cancelled or the disk is full.
    Local,
}

impl Cause {
    pub fn is_retryable(self) -> bool {
        !matches!(self, Self::Unauthorized | Self::Permanent | Self::Local)
    }
}

#[derive(Debug)]
pub struct RequestFailure {
    pub error: Error,
    pub cause: Cause,
    /// The wait that the server asked for.
    pub retry_after: Option<Duration>,
}

impl RequestFailure {
    pub fn new(cause: Cause, error: Error) -> Self {
        Self { error, cause, retry_after: None }
    }

    pub fn transient(error: Error) -> Self {
        Self::new(Cause::Transient, error)
    }

    pub fn permanent(error: Error) -> Self {
        Self::new(Cause::Permanent, error)
    }
}

impl From<Error> for RequestFailure {
    fn from(error: Error) -> Self {
        Self::new(Cause::Local, error)
    }
}

impl From<RequestFailure> for Error {
    fn from(failure: RequestFailure) -> Self {
        failure.error
    }
}
