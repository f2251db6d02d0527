//! What must hold of the ledger and the store once the faults have stopped and the work has settled.

use machine_runtime::{EntryKind, Status};

use crate::bank::{Effect, OPENING_BALANCE, Posting};
use crate::flow::{ACCOUNTS, BRANCHES, BranchEvent, Payment};
use crate::site::Site;

/// What the faults cost, to show that they hit something.
#[derive(Debug, PartialEq)]
pub struct Findings {
    pub transfers: usize,
    pub commits: u64,
    pub takeovers: usize,
}

pub async fn audit(site: &Site) -> Findings {
    let (transfers, balances) = {
        let books = site.bank.books();
        (books.transfers.clone(), books.balances)
    };
    let mut findings = Findings { transfers: transfers.len(), commits: 0, takeovers: 0 };
    let mut expected = [OPENING_BALANCE; ACCOUNTS];
    for (number, postings) in transfers.iter().enumerate() {
        let payment = Payment::numbered(number);
        if !payment.bounces() {
            expected[payment.from] -= payment.amount;
            expected[payment.to] += payment.amount;
        }
        check_postings(&payment, postings);
        check_instance(site, payment, postings, &mut findings).await;
    }
    assert_eq!(balances.iter().sum::<i64>(), OPENING_BALANCE * ACCOUNTS as i64, "money was made or lost");
    assert_eq!(balances, expected);
    check_reports(site, transfers.len()).await;
    findings
}

fn check_postings(payment: &Payment, postings: &[Posting]) {
    let effects: Vec<_> = postings.iter().map(|posting| (posting.effect, posting.undoes.as_ref())).collect();
    let debit = postings.first().map(|posting| &posting.key);
    let second = if payment.bounces() { (Effect::Refund, debit) } else { (Effect::Credit, None) };
    assert_eq!(effects, [(Effect::Debit, None), second, (Effect::Report, None)], "the effects of {payment:?}");
}

async fn check_instance(site: &Site, payment: Payment, postings: &[Posting], findings: &mut Findings) {
    let id = payment.number.to_string();
    let (instance, history) = (site.transfers.get(&id).await.unwrap(), site.transfers.history(&id).await.unwrap());
    assert_eq!((instance.status, instance.inbox_len), (Status::Finished, 0), "{instance:?}");

    let middle: &[_] = if payment.bounces() { &["Bounced", "Refunded"] } else { &["Paid"] };
    let path: Vec<_> = history.iter().filter_map(|entry| entry.entered()).collect();
    assert_eq!(path, [&["New", "Debited"], middle, &["Clearing", "Closed"]].concat(), "{history:#?}");
    assert!(history.iter().all(|entry| entry.kind != EntryKind::Dropped), "an event came twice: {history:#?}");

    let keys = postings.iter().map(|posting| posting.key.clone()).collect();
    assert_eq!(instance.ctx.decode::<Payment>().unwrap(), Payment { keys, ..payment });
    findings.commits += instance.step;
    findings.takeovers += history.iter().filter(|entry| entry.kind == EntryKind::TakenOver).count();
}

/// Each transfer's letter was sent with its action's completion, and read once.
async fn check_reports(site: &Site, transfers: usize) {
    let mut reported = Vec::new();
    for branch in 0..BRANCHES {
        for payload in site.branches.history(&branch.to_string()).await.unwrap().into_iter().filter_map(|e| e.payload) {
            let BranchEvent::Report(number) = payload.decode().unwrap();
            reported.push(number);
        }
    }
    reported.sort_unstable();
    assert_eq!(reported, Vec::from_iter(0..transfers));
}
