//! What the maker of a reply knows of those who wait for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use tokio::sync::mpsc::UnboundedSender;

use crate::error::{Error, Result};

pub struct TextDelta {
    pub text: String,
    pub is_first: bool,
}

pub struct Call {
    give_up_if_unwanted: Box<dyn Fn() -> bool + Send + Sync>,
    count_broken_attempt: Box<dyn Fn() -> Result<()> + Send + Sync>,
    was_given_up: AtomicBool,
    listener: Option<UnboundedSender<TextDelta>>,
    has_spoken: AtomicBool,
    is_sent: AtomicBool,
    /// The process's calls that a server is working on, and will bill.
    all_sent: Arc<AtomicUsize>,
}

impl Call {
    pub fn new(
        give_up_if_unwanted: impl Fn() -> bool + Send + Sync + 'static,
        listener: Option<UnboundedSender<TextDelta>>,
        all_sent: Arc<AtomicUsize>,
    ) -> Self {
        let [was_given_up, has_spoken, is_sent] = Default::default();
        Self {
            give_up_if_unwanted: Box::new(give_up_if_unwanted),
            count_broken_attempt: Box::new(|| Ok(())),
            was_given_up,
            listener,
            has_spoken,
            is_sent,
            all_sent,
        }
    }

    pub fn on_broken_attempt(mut self, count: impl Fn() -> Result<()> + Send + Sync + 'static) -> Self {
        self.count_broken_attempt = Box::new(count);
        self
    }

    /// For an attempt that gave no reply, and may be billed all the same. Fails if no other can be afforded.
    pub fn note_broken_attempt(&self) -> Result<()> {
        (self.count_broken_attempt)()
    }

    /// Fails once nobody waits any more.
    pub fn go_on(&self) -> Result<()> {
        if self.was_given_up() || (self.give_up_if_unwanted)() {
            self.was_given_up.store(true, Relaxed);
            return Err(Error::item("the call was cancelled"));
        }
        Ok(())
    }

    pub fn was_given_up(&self) -> bool {
        self.was_given_up.load(Relaxed)
    }

    pub fn has_listener(&self) -> bool {
        self.listener.is_some()
    }

    pub fn say(&self, text: &str) {
        if let Some(listener) = self.listener.as_ref().filter(|_| !text.is_empty()) {
            let _ = listener.send(TextDelta { text: text.into(), is_first: !self.has_spoken.swap(true, Relaxed) });
        }
    }

    /// An attempt is on its way. Its text starts anew.
    pub fn mark_sent(&self) {
        self.has_spoken.store(false, Relaxed);
        self.all_sent.fetch_add(usize::from(!self.is_sent.swap(true, Relaxed)), Relaxed);
    }

    pub fn mark_unsent(&self) {
        self.all_sent.fetch_sub(usize::from(self.is_sent.swap(false, Relaxed)), Relaxed);
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.mark_unsent();
    }
}
