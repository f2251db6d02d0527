//! Writes that check what an engine did not load.

use super::probe::{DAY, StoreProbe, next, wake_after, wake_at};
use crate::store::{Receipt, Store, Write};

checks!(dyn Store: a_write_can_need_a_new_key, a_write_can_need_that_nothing_is_due);

async fn a_write_can_need_a_new_key(p: StoreProbe<'_>) {
    let keyed = |write: Write, key: &str| Write {
        new_key: Some(key.into()),
        receipts: vec![Receipt::new(key, write.page.clone())],
        ..write
    };
    let (mut a, mut b) = (keyed(p.first("a"), "k"), p.create("b").await);
    p.apply(&a).await;
    p.send("a", "sent").await;
    for key in ["k", "sent"] {
        assert_eq!(p.attempt(&keyed(next(&a), key)).await, None, "{key}");
        b = keyed(next(&b), key);
        let times = p.commit(&[keyed(next(&a), key), b.clone(), p.first(key)]).await;
        assert!(matches!(times[..], [None, Some(_), Some(_)]), "{times:?}");
    }
    assert_eq!(p.receipt("a", "k").await, Some(b"page 1".into()));
    a = Write { consume: Some("sent".into()), ..keyed(next(&a), "K") };
    p.apply(&a).await;
    p.step(&mut a, |write| write.new_key = Some("other".into())).await;
}

async fn a_write_can_need_that_nothing_is_due(p: StoreProbe<'_>) {
    let quiet = |last: &Write| Write { no_mail: true, ..next(last) };
    let (mut a, b) = (p.create("a").await, p.create("b").await);
    p.send("a", "k").await;
    p.send("b", "k").await;
    assert_eq!(p.attempt(&quiet(&a)).await, None);
    assert!(matches!(p.commit(&[quiet(&a), next(&b)]).await[..], [None, Some(_)]));
    p.step(&mut a, |write| write.defer = Some("k".into())).await;
    p.step(&mut a, |write| (write.no_mail, write.wake) = (true, wake_after(DAY))).await;
    p.step(&mut a, |write| (write.no_mail, write.wake) = (true, wake_at(1))).await;
    assert_eq!(p.attempt(&quiet(&a)).await, None, "its wake time has come");
}
