use crate::{example, stdout};

#[test]
fn a_risk_check_decides_retries_and_times_out() {
    insta::assert_snapshot!("risk", stdout(&mut example("risk")));
}

#[test]
fn an_approval_reminds_escalates_and_keeps_its_version() {
    insta::assert_snapshot!("approval", stdout(&mut example("approval")));
}

#[test]
fn a_trip_is_booked_whole_or_not_at_all() {
    insta::assert_snapshot!("trip", stdout(&mut example("trip")));
}

#[test]
fn a_marketplace_refunds_all_of_a_rejected_order_and_part_of_a_cancelled_one() {
    insta::assert_snapshot!("marketplace", stdout(&mut example("marketplace")));
}
