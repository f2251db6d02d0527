//! Cells.

use futures_util::future::join_all;

use super::probe::StoreProbe;
use crate::store::Store;

checks!(dyn Store: a_cell_is_swapped_by_its_revision, racing_swaps_have_one_winner);

async fn a_cell_is_swapped_by_its_revision(p: StoreProbe<'_>) {
    let before = p.now().await;
    let read = async |machine: &str, name| {
        let cell = p.subject.cell(machine, name).await.expect("cell failed");
        assert!(cell.now >= before);
        (cell.revision, cell.body)
    };
    let swap = async |revision, body| p.subject.swap_cell(&p.machine, "a", revision, body).await.expect("swap failed");
    assert_eq!([swap(1, b"no").await, swap(0, b"").await, swap(0, b"no").await], [false, true, false]);
    assert_eq!([swap(2, b"no").await, swap(1, b"\0\xff").await], [false, true]);
    assert_eq!(read(&p.machine, "a").await, (2, b"\0\xff".into()));
    assert_eq!(read(&p.machine, "A").await, (0, vec![]));
    assert_eq!(read(&p.sibling("x").machine, "a").await, (0, vec![]));
}

async fn racing_swaps_have_one_winner(p: StoreProbe<'_>) {
    for revision in 0..5 {
        let bodies = [[0], [1], [2], [3]];
        let answers = join_all(bodies.iter().map(|body| p.subject.swap_cell(&p.machine, "a", revision, body))).await;
        let winners = bodies.iter().zip(answers).filter(|(_, answer)| *answer.as_ref().expect("swap failed"));
        let winners: Vec<_> = winners.map(|(body, _)| body[0]).collect();
        assert_eq!(p.subject.cell(&p.machine, "a").await.expect("cell failed").body, winners);
    }
}
