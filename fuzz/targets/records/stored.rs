//! All that a store holds of one instance, taken out and put back.

use machine_runtime::MemoryStore;
use machine_runtime::store::{self, InstanceKey, Letter, Read, Receipt, Record, Stamp, Store, StoredDefinition, Write};

use crate::order::{ID, KEY, Order};

#[derive(Clone)]
pub struct Stored {
    pub record: Record,
    pages: Vec<Vec<u8>>,
    receipt: Option<Vec<u8>>,
    letters: Vec<Letter>,
    definition: StoredDefinition,
}

fn instance() -> InstanceKey {
    InstanceKey::new(Order::GRAPH.name, ID)
}

impl Stored {
    pub async fn read(store: &MemoryStore) -> Self {
        let load = async |key: &str| store.load(&[Read::new(instance(), Some(key.into()))]).await.unwrap().remove(0);
        let mut letters = Vec::new();
        for mail in store.inbox(&instance(), 10).await.unwrap() {
            let mut letter = Letter::default();
            letter.receipt = load(&mail.key).await.receipt.unwrap();
            (letter.instance, letter.key, letter.body) = (instance(), mail.key, mail.body);
            letters.push(letter);
        }
        let pages = store.journal(&instance(), 1..1_000, store::Order::OldestFirst, 1_000).await.unwrap();
        let (loaded, definition) = (load(KEY).await, store.definitions(None).await.unwrap().remove(0));
        let pages = pages.into_iter().map(|page| page.body).collect();
        Self { record: loaded.record.unwrap(), pages, receipt: loaded.receipt, letters, definition }
    }

    /// Each document that the engine has to decode.
    pub fn documents(&mut self) -> Vec<&mut Vec<u8>> {
        let letters = self.letters.iter_mut().flat_map(|letter| [&mut letter.body, &mut letter.receipt]);
        let single = [&mut self.record.body, &mut self.record.context, &mut self.definition.body];
        single.into_iter().chain(&mut self.receipt).chain(letters).chain(&mut self.pages).collect()
    }

    pub async fn restore(mut self) -> MemoryStore {
        let (store, record) = (MemoryStore::new(), self.record);
        self.definition.revision = 1;
        assert!(store.define(&self.definition).await.unwrap());
        let mut write = Write::default();
        (write.instance, write.listing, write.context) = (instance(), record.listing, Some(record.context));
        (write.body, write.lease, write.wake.at, write.takes_mail) = (record.body, record.lease, record.wake_at, true);
        write.receipts.extend(self.receipt.map(|body| Receipt::new(KEY, body)));
        for (revision, page) in (1..).zip(self.pages) {
            (write.stamp, write.page) = (Stamp::new(record.stamp.incarnation, revision), page);
            let verdicts = store.commit(std::slice::from_ref(&write)).await.unwrap();
            assert!(matches!(verdicts[0], store::Verdict::Applied(_)));
        }
        for letter in &self.letters {
            store.enqueue(letter, u32::MAX).await.unwrap();
        }
        store
    }
}
