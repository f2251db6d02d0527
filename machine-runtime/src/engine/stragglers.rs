//! The instances that were found outside an index, as one is that an older program created during a deployment.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use crate::sync::locked;

/// While an index is being filled in, every instance may be one. Those beyond this are noted when they are next seen.
const MAX_NOTED: usize = 1024;

#[derive(Default)]
pub(super) struct Stragglers(Mutex<BTreeSet<Arc<str>>>);

impl Stragglers {
    pub fn note(&self, id: &Arc<str>) {
        let mut ids = locked(&self.0);
        if ids.len() < MAX_NOTED {
            ids.insert(id.clone());
        }
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut *locked(&self.0)).iter().map(ToString::to_string).collect()
    }
}
