//! The one retry loop. Each kind of request states its limits as a `Policy`.

use std::time::{Duration, Instant};

use super::failure::{Cause, RequestFailure};

const CANCELLATION_POLL: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub struct Policy {
    pub retries: usize,
    /// No retry starts later than this after the first attempt did.
    pub time_limit: Duration,
    pub first_delay: Duration,
    /// Each delay is this many times the one before, up to `max_delay`.
    pub growth: f64,
    pub max_delay: Duration,
    /// Up to this fraction is taken off a delay at random, so that requests which failed together spread out.
    pub jitter: f64,
    /// The server's `Retry-After` replaces the delay, unless it is longer than this.
    pub max_retry_after: Duration,
}

impl Policy {
    /// The same delay each time, whatever the server asks for.
    pub const fn fixed(retries: usize, delay: Duration) -> Self {
        let (time_limit, max_retry_after) = (Duration::MAX, Duration::ZERO);
        Self { retries, time_limit, first_delay: delay, growth: 1.0, max_delay: delay, jitter: 0.0, max_retry_after }
    }

    /// The wait before the next attempt, or `None` to give up.
    fn delay(&self, failure: &RequestFailure, retried: usize, elapsed: Duration) -> Option<Duration> {
        let backoff = self.first_delay.as_secs_f64() * self.growth.powf(retried as f64);
        let backoff = backoff.min(self.max_delay.as_secs_f64()) * (1.0 - self.jitter * rand::random::<f64>());
        let asked = failure.retry_after.filter(|asked| *asked <= self.max_retry_after);
        let delay = asked.unwrap_or(Duration::from_secs_f64(backoff));
        let has_room = retried < self.retries && elapsed.saturating_add(delay) <= self.time_limit;
        (has_room && failure.cause.is_retryable()).then_some(delay)
    }
}

/// A request that is safe to send again.
pub trait Retryable {
    type Reply;

    async fn attempt(&mut self) -> Result<Self::Reply, RequestFailure>;

    fn policy(&self, cause: Cause) -> Policy;

    /// A chance to tell the user. `retried` counts the retries so far.
    fn before_wait(&self, _failure: &RequestFailure, _delay: Duration, _retried: usize) {}

    /// Ends a wait early. Only a request that outlives its caller needs this: any other is dropped on Ctrl-C.
    fn is_cancelled(&self) -> bool {
        false
    }

    /// How much of one retry the wait that has just ended uses up.
    fn weight(&self, _cause: Cause) -> f64 {
        1.0
    }
}

/// One policy for every cause, and a function that makes an attempt.
impl<T, F: Future<Output = Result<T, RequestFailure>>, A: FnMut() -> F> Retryable for (Policy, A) {
    type Reply = T;

    async fn attempt(&mut self) -> Result<T, RequestFailure> {
        self.1().await
    }

    fn policy(&self, _: Cause) -> Policy {
        self.0
    }
}

/// Makes attempts until one succeeds or the policy gives up, and then returns the last failure.
pub async fn run<R: Retryable>(request: &mut R) -> Result<R::Reply, RequestFailure> {
    let (start, mut used) = (Instant::now(), 0.0);
    loop {
        let failure = match request.attempt().await {
            Ok(reply) => return Ok(reply),
            Err(failure) => failure,
        };
        // The message is not logged, since the server's words may quote the request.
        let (cause, retried) = (failure.cause, used as usize);
        let Some(delay) = request.policy(cause).delay(&failure, retried, start.elapsed()) else {
            tracing::debug!(?cause, retried, "giving up");
            return Err(failure);
        };
        tracing::info!(?cause, retried, ?delay, "retrying");
        request.before_wait(&failure, delay, retried);
        let waiting = Instant::now();
        while waiting.elapsed() < delay && !request.is_cancelled() {
            tokio::time::sleep(delay.saturating_sub(waiting.elapsed()).min(CANCELLATION_POLL)).await;
        }
        used += request.weight(cause);
    }
}
