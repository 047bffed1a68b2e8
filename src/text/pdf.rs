//! The text of a PDF, page by page.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use pdf_extract::{Document, PlainTextOutput};

use crate::error::{Error, Result};

const LIGATURES: [(char, &str); 5] = [('ﬀ', "ff"), ('ﬁ', "fi"), ('ﬂ', "fl"), ('ﬃ', "ffi"), ('ﬄ', "ffl")];

thread_local! {
    static EXPECTS_PANIC: Cell<bool> = const { Cell::new(false) };
}

/// `None` for a page that cannot be read.
pub fn pages(bytes: &[u8]) -> Result<Vec<Option<String>>> {
    let loaded = without_panic(|| Document::load_mem(bytes).ok()).flatten();
    let document = loaded.ok_or_else(|| Error::item("it is damaged, or no PDF"))?;
    if document.is_encrypted() {
        return Err(Error::item("it needs a password"));
    }
    let page = |number| {
        let mut text = String::new();
        without_panic(|| pdf_extract::output_doc_page(&document, &mut PlainTextOutput::new(&mut text), number))?
            .ok()?;
        Some(LIGATURES.iter().fold(text, |text, (joined, letters)| text.replace(*joined, letters)))
    };
    Ok(document.get_pages().into_keys().map(page).collect())
}

/// The library panics on fonts and operators that it does not know.
fn without_panic<T>(work: impl FnOnce() -> T) -> Option<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !EXPECTS_PANIC.get() {
                usual(panic);
            }
        }));
    });
    EXPECTS_PANIC.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    EXPECTS_PANIC.set(false);
    outcome.ok()
}
