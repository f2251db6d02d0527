//! Stable sorting. Each use of the standard sort compiles a copy of it, which every user's first build pays for, so all
//! go through one.

use std::cmp::Ordering;

/// As `sort_by`.
pub fn by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    if items.len() > 1 {
        let order = order(items.len(), &|left, right| compare(&items[left], &items[right]));
        arrange(order, &mut |left, right| items.swap(left, right));
    }
}

/// As `sort_by_key`.
pub fn by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    by(items, |left, right| key(left).cmp(&key(right)));
}

/// As `sort_by_cached_key`.
pub fn by_cached_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    let keys: Vec<K> = items.iter().map(key).collect();
    let order = order(items.len(), &|left, right| keys[left].cmp(&keys[right]));
    arrange(order, &mut |left, right| items.swap(left, right));
}

/// As `sort`.
pub fn ascending<T: Ord>(items: &mut [T]) {
    by(items, T::cmp);
}

/// For each place, the index of the item that belongs there.
fn order(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut order: Vec<usize> = (0..count).collect();
    order.sort_by(|&left, &right| compare(left, right));
    order
}

fn arrange(mut order: Vec<usize>, swap: &mut dyn FnMut(usize, usize)) {
    for first in 0..order.len() {
        // Goes round the cycle that starts here, and marks each place as done.
        let mut place = first;
        loop {
            let next = std::mem::replace(&mut order[place], place);
            if next == first {
                break;
            }
            swap(place, next);
            place = next;
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_agrees_with_the_standard_stable_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in 0..200 {
            let mut expected: Vec<_> = (0..length).map(|index| (random.u8(..20), index)).collect();
            let (mut direct, mut cached) = (expected.clone(), expected.clone());
            expected.sort_by_key(|item| item.0);
            super::by_key(&mut direct, |item| item.0);
            super::by_cached_key(&mut cached, |item| item.0);
            assert_eq!((&direct, &cached), (&expected, &expected));
        }
    }
}
