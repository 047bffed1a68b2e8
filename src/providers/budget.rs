//! What a run has spent on language models, and whether it may spend more.
//!
//! A call first reserves the most that it could use, so calls in flight cannot pass a cap together.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard};

use serde::Serialize;
use tokio::sync::Notify;

use super::price::{Price, dollars};
use crate::cache::{Cache, Charge, failure_key};
use crate::chat::{Call, Request, Usage};
use crate::digest::Hash;
use crate::error::{Error, Kind, Result};

#[derive(Clone, Copy, Default)]
pub struct Caps {
    pub tokens: Option<u64>,
    pub cost: Option<f64>,
}

#[derive(Clone, Copy, Default)]
struct Amount {
    tokens: u64,
    cost: f64,
}

impl Amount {
    fn plus(self, other: Self) -> Self {
        Self { tokens: self.tokens + other.tokens, cost: self.cost + other.cost }
    }

    fn excess_over(self, other: Self) -> Self {
        Self { tokens: self.tokens.saturating_sub(other.tokens), cost: (self.cost - other.cost).max(0.0) }
    }
}

/// The most that a call could use, known before it is made.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub max_input_tokens: u64,
    pub max_output_tokens: u64,
    pub price: Option<Price>,
}

impl Estimate {
    pub fn of_chat(request: &Request, price: Option<Price>) -> Self {
        Self { max_input_tokens: request.max_input_tokens(), max_output_tokens: request.max_output_tokens(), price }
    }

    fn upper_bound(self) -> Amount {
        let cost = self.price.map_or(0.0, |price| price.at_most(self.max_input_tokens, self.max_output_tokens));
        Amount { tokens: self.max_input_tokens + self.max_output_tokens, cost }
    }

    pub fn cost(self, usage: &Usage) -> Option<f64> {
        self.price?.of(usage)
    }

    /// A call whose usage the server did not report counts as the most that it could have been.
    fn counted(self, usage: &Usage) -> Amount {
        usage.total().map_or(self.upper_bound(), |tokens| Amount { tokens, cost: self.cost(usage).unwrap_or(0.0) })
    }
}

/// A sum is `None` once one of its terms is unknown.
#[derive(Clone, Copy, Serialize)]
pub struct Totals {
    replies: usize,
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cost: Option<f64>,
}

impl Default for Totals {
    fn default() -> Self {
        Self { replies: 0, input_tokens: Some(0), output_tokens: Some(0), cost: Some(0.0) }
    }
}

impl Totals {
    fn add(&mut self, usage: &Usage, cost: Option<f64>) {
        fn sum<T: std::ops::Add<Output = T>>(total: &mut Option<T>, term: Option<T>) {
            *total = total.take().zip(term).map(|(total, term)| total + term);
        }
        self.replies += 1;
        sum(&mut self.input_tokens, usage.input_tokens);
        sum(&mut self.output_tokens, usage.output_tokens);
        sum(&mut self.cost, cost);
    }
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Spending {
    /// Over each distinct reply that the run used, cached or not.
    #[serde(flatten)]
    all: Totals,
    /// Over those that it paid for itself.
    new: Totals,
}

#[derive(Default)]
struct Ledger {
    spending: Spending,
    used: HashSet<Hash>,
    /// Where the cache has the errors of calls that failed their items.
    failures: Vec<Hash>,
    /// The keys behind `spent`: those used, and those that earlier runs of this command paid for.
    counted: HashSet<Hash>,
    spent: Amount,
    reserved: Amount,
    in_flight: usize,
    has_read_pending_spend: bool,
    /// The models that have replied once, which shows how far their counts exceed the estimate.
    calibrated: HashSet<String>,
    /// The most by which a call has passed its estimate, as one does when a server adds a prompt of its own.
    overrun: Amount,
}

#[derive(Default)]
pub struct Budget {
    caps: Caps,
    cache: Arc<Cache>,
    command_digest: Option<Hash>,
    ledger: Mutex<Ledger>,
    /// Calls reserve in the order in which they came.
    queue: tokio::sync::Mutex<()>,
    released: Notify,
}

impl Budget {
    /// `command_digest` identifies the command line, if it can be run again.
    pub fn new(caps: Caps, cache: Arc<Cache>, command_digest: Option<Hash>) -> Self {
        Self { caps, cache, command_digest, ..Self::default() }
    }

    pub fn caps_cost(&self) -> bool {
        self.caps.cost.is_some()
    }

    /// `None` if no reply was used.
    pub fn spending(&self) -> Option<Spending> {
        Some(self.ledger().spending).filter(|spending| spending.all.replies > 0)
    }

    /// For a run that has finished, so that the next run of the command starts with nothing spent.
    pub fn close(&self) -> Result<()> {
        self.command_digest
            .filter(|_| self.spending().is_some())
            .map_or(Ok(()), |command_digest| self.cache.clear_pending_spend(command_digest))
    }

    pub fn note_failure(&self, key: &Hash, error: &Error) {
        self.ledger().failures.extend((error.kind == Kind::Item).then(|| failure_key(key)));
    }

    pub fn take_failures(&self) -> Vec<Hash> {
        std::mem::take(&mut self.ledger().failures)
    }

    /// Counts a reply from the cache or a transcript, once.
    pub fn count(&self, key: Hash, usage: &Usage, estimate: Estimate) {
        let mut ledger = self.ledger();
        if ledger.used.insert(key) {
            ledger.spending.all.add(usage, estimate.cost(usage));
        }
        if ledger.counted.insert(key) {
            ledger.spent = ledger.spent.plus(estimate.counted(usage));
        }
    }

    /// The vendor may bill a failed attempt without reporting its usage. Fails if there is no room for another attempt.
    pub fn count_failed_attempt(&self, estimate: Estimate) -> Result<()> {
        let (mut ledger, upper_bound, key) = (self.ledger(), estimate.upper_bound(), rand::random());
        ledger.counted.insert(key);
        ledger.spent = ledger.spent.plus(upper_bound);
        if let Some(charge) = self.charge(key, upper_bound, estimate) {
            self.cache.put_charge(&charge)?;
        }
        self.over_cap(ledger.spent, upper_bound).map_or(Ok(()), Err)
    }

    /// Waits while calls in flight may yet leave room, and fails if there is none without them.
    pub async fn reserve(self: &Arc<Self>, model: &str, estimate: Estimate, call: &Call) -> Result<Reservation> {
        let _queue_guard = self.queue.lock().await;
        loop {
            call.check_cancelled()?;
            if let Some(amount) = self.try_reserve(model, estimate)? {
                return Ok(Reservation { budget: self.clone(), model: model.into(), estimate, amount });
            }
            self.released.notified().await;
        }
    }

    fn try_reserve(&self, model: &str, estimate: Estimate) -> Result<Option<Amount>> {
        let mut ledger = self.ledger();
        let amount = estimate.upper_bound().plus(ledger.overrun);
        if self.caps.tokens.is_some() || self.caps_cost() {
            self.read_pending_spend(&mut ledger, estimate.price)?;
            let over_cap = self.over_cap(ledger.spent.plus(ledger.reserved), amount);
            // A model's first call goes alone.
            if ledger.in_flight > 0 && (over_cap.is_some() || !ledger.calibrated.contains(model)) {
                return Ok(None);
            }
            over_cap.map_or(Ok(()), Err)?;
        }
        ledger.reserved = ledger.reserved.plus(amount);
        ledger.in_flight += 1;
        Ok(Some(amount))
    }

    /// Tokens that were spent before their price was known count at the highest rate of `price`.
    fn read_pending_spend(&self, ledger: &mut Ledger, price: Option<Price>) -> Result<()> {
        if let Some(command_digest) = self.command_digest.filter(|_| !ledger.has_read_pending_spend) {
            ledger.has_read_pending_spend = true;
            for Charge { key, tokens, cost, .. } in self.cache.charges(command_digest)? {
                if ledger.counted.insert(key) {
                    let cost = cost.or(price.map(|price| price.at_most(tokens, 0).max(price.at_most(0, tokens))));
                    ledger.spent = ledger.spent.plus(Amount { tokens, cost: cost.unwrap_or(0.0) });
                }
            }
        }
        Ok(())
    }

    /// What to store as pending spend, if the command can be run again.
    fn charge(&self, key: Hash, Amount { tokens, cost }: Amount, estimate: Estimate) -> Option<Charge> {
        Some(Charge { command_digest: self.command_digest?, key, tokens, cost: estimate.price.map(|_| cost) })
    }

    fn over_cap(&self, spent: Amount, next: Amount) -> Option<Error> {
        let total = spent.plus(next);
        let (cap, spent, next) = match self.caps {
            Caps { tokens: Some(cap), .. } if total.tokens > cap => {
                (format!("--max-tokens-total {cap}"), format!("{} tokens", spent.tokens), next.tokens.to_string())
            }
            Caps { cost: Some(cap), .. } if total.cost > cap => {
                (format!("--max-cost {cap}"), dollars(spent.cost), dollars(next.cost))
            }
            _ => return None,
        };
        Some(Error::fatal(format!(
            "the budget of {cap} is used up: {spent} spent, with cached replies and earlier attempts, and the next call \
             could take {next} with its max_tokens; run again with a higher cap to resume"
        )))
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().expect("no holder of the ledger panics")
    }
}

/// Released when it is dropped.
pub struct Reservation {
    budget: Arc<Budget>,
    model: String,
    estimate: Estimate,
    amount: Amount,
}

impl Reservation {
    /// Counts the real usage, and returns the charge to store as pending spend.
    pub fn commit(&self, key: Hash, usage: &Usage) -> Option<Charge> {
        let (mut ledger, amount) = (self.budget.ledger(), self.estimate.counted(usage));
        ledger.spending.all.add(usage, self.estimate.cost(usage));
        ledger.spending.new.add(usage, self.estimate.cost(usage));
        ledger.calibrated.insert(self.model.clone());
        ledger.used.insert(key);
        ledger.counted.insert(key);
        ledger.spent = ledger.spent.plus(amount);
        ledger.overrun = ledger.overrun.plus(amount.excess_over(self.estimate.upper_bound().plus(ledger.overrun)));
        self.budget.charge(key, amount, self.estimate)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut ledger = self.budget.ledger();
        ledger.in_flight -= 1;
        ledger.reserved = ledger.reserved.excess_over(self.amount);
        self.budget.released.notify_one();
    }
}
