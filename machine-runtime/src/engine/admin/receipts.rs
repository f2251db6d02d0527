//! Deleting the receipts that nobody will ask for again.

use std::time::Duration;

use super::Admin;
use crate::format;
use crate::format::receipt::{ReceiptBody, Stage, is_made_up};
use crate::store::{Abilities, InstanceKey, Receipt, Record, StoreError, Timestamp};

/// A sender whose answer was lost sends its letter again, and only the receipt keeps that from being a second event.
/// It gives up after a few times its `store_timeout`.
const RESEND_MARGIN: Duration = Duration::from_secs(600);
const RECEIPTS_A_READ: usize = 256;
/// Every key that starts with `~` and goes on sorts between these two.
const MADE_UP_KEYS: (&str, &str) = ("~", "\u{7f}");

impl Admin {
    /// Forgets the keys that the engine made up for letters, once those have long been used up.
    pub(super) async fn forget_made_up_keys(
        &self,
        instance: &InstanceKey,
        record: &Record,
        now: Timestamp,
    ) -> Result<(), StoreError> {
        let (gateway, store) = (&self.gateway, &self.gateway.store);
        if !store.abilities().has(Abilities::FORGET_RECEIPTS) {
            return Ok(());
        }
        let (mut after, before) = (MADE_UP_KEYS.0.to_owned(), MADE_UP_KEYS.1);
        loop {
            let spent = gateway.bounded(store.spent_receipts(instance, &after, before, RECEIPTS_A_READ)).await?;
            let Some(last) = spent.last() else { return Ok(()) };
            after.clone_from(&last.key);
            // The first release notes no time, so the record's stands in. It is read after the receipts, and so is no earlier.
            let Some(latest) = gateway.load(instance, None).await?.record else { return Ok(()) };
            let is_old = |receipt: &Receipt| {
                used_up_by(receipt, latest.updated_at).is_some_and(|time| time.after(RESEND_MARGIN) <= now)
            };
            let old = spent.into_iter().filter(|receipt| is_made_up(&receipt.key) && is_old(receipt));
            let keys: Vec<_> = old.map(|receipt| receipt.key).collect();
            if !keys.is_empty() {
                gateway.bounded(store.forget_receipts(instance, record.stamp.incarnation, &keys)).await?;
            }
        }
    }
}

/// `None` if the letter's work is still under way, or if this release cannot read the receipt.
fn used_up_by(receipt: &Receipt, last_commit: Timestamp) -> Option<Timestamp> {
    let body: ReceiptBody = format::decode("a receipt", &receipt.body).ok()?;
    (!matches!(body.stage, Stage::Started)).then(|| body.ended_at.unwrap_or(last_commit))
}
