//! The store's methods about tags and early mail.

use std::time::Duration;

use machine_runtime::store::extras::Held;
use machine_runtime::store::{Count, Cursor, Expired, Filter, Letter, Mail, Purge, Routed, StoreError, Swept, Tag};

use super::Job;
use super::rows::{all_held, by_expiry};
use crate::records::SUMMARY;
use crate::{Dialect, Driver, Statement, Value};

/// The live instances `i` that have a tag `t` of the machine `$1` and the name `$2`.
fn tagged<D: Dialect>() -> String {
    format!(
        "@instance_tags t {} WHERE t.machine = $1 AND t.name = $2 AND i.incarnation = t.incarnation",
        D::JOIN_TAGGED
    )
}

/// A page of the instances that have the `first` tag and pass the filter.
pub(crate) fn page<D: Dialect>(
    machine: &str,
    first: &Tag,
    filter: &Filter,
    after: Option<&str>,
    limit: usize,
) -> Statement {
    let sql = format!("SELECT i.id, {SUMMARY} FROM {} AND t.value = $3", tagged::<D>());
    let mut select = Statement::new(sql).bind(machine).bind(&*first.name).bind(&*first.value).bind(limit);
    let bounds = [
        ("t.id >", after.map(Value::from)),
        ("i.status =", filter.status.map(|status| status.as_str().into())),
        ("i.version =", filter.version.map(Into::into)),
        ("i.created_at <", filter.created_before.map(Into::into)),
        ("i.updated_at <", filter.updated_before.map(Into::into)),
    ];
    select.and_each(bounds);
    for tag in filter.tags.iter().filter(|tag| *tag != first) {
        let has_tag = has(&mut select, tag);
        select.sql += &format!(" AND {has_tag}");
    }
    if let Some(state) = &filter.state {
        let (has_leaf, state) = (has(&mut select, &Tag::leaf(state)), select.parameter(&**state));
        select.sql += &format!(" AND (i.state = {state} OR {has_leaf})");
    }
    select.sql += " ORDER BY t.id LIMIT $4";
    select
}

fn has(select: &mut Statement, tag: &Tag) -> String {
    let (name, value) = (select.parameter(&*tag.name), select.parameter(&*tag.value));
    format!(
        "t.incarnation = (SELECT o.incarnation FROM @instance_tags o
            WHERE o.machine = $1 AND o.name = {name} AND o.value = {value} AND o.id = t.id)"
    )
}

/// As `Store::tag_counts`.
pub async fn counts<D: Driver>(
    driver: &D,
    machine: &str,
    name: &str,
    value: Option<&str>,
) -> Result<Vec<(String, Count)>, StoreError> {
    let group = "t.value, i.version, i.state, i.status";
    let sql = format!("SELECT {group}, count(*) FROM {}", tagged::<D::Dialect>());
    let mut select = Statement::new(sql).bind(machine).bind(name);
    select.and_each([("t.value =", value.map(Value::from))]);
    select.sql += &format!(" GROUP BY {group}");
    let rows = driver.query(select).await?;
    rows.decode(|row| Ok((row.take()?, Count::new(row.take()?, row.take::<String>()?, row.take()?, row.take()?))))
}

/// As `Store::early_mail`.
pub async fn early_mail<D: Driver>(driver: &D, machine: &str, limit: usize) -> Result<Vec<(Tag, Mail)>, StoreError> {
    let select = by_expiry::<D::Dialect>(Statement::new("delivered + 0 = 0"), machine, limit);
    let letters = all_held(&machine.into(), driver.query(select).await?.rows)?;
    Ok(letters.into_iter().map(Held::into_early_mail).collect())
}

/// As `Store::purge_with`.
pub async fn purge(driver: &impl Driver, purge: &Purge) -> Result<bool, StoreError> {
    Job::PurgeWith(purge.clone()).submit(driver).await
}

/// As `Store::enqueue_by`.
pub async fn enqueue_by(
    driver: &impl Driver,
    tag: &Tag,
    letter: &Letter,
    capacity: u32,
    lifetime: Duration,
) -> Result<Routed, StoreError> {
    Job::EnqueueBy { tag: tag.clone(), letter: letter.clone(), capacity, lifetime }.submit(driver).await
}

/// As `Store::expire_mail`.
pub async fn expire_mail(driver: &impl Driver, machine: &str, limit: usize) -> Result<Expired, StoreError> {
    Job::ExpireMail { machine: machine.into(), limit }.submit(driver).await
}

/// As `Store::sweep`.
pub async fn sweep(
    driver: &impl Driver,
    machine: &str,
    after: Option<&Cursor>,
    limit: usize,
) -> Result<Swept, StoreError> {
    Job::Sweep { machine: machine.into(), after: after.cloned(), limit }.submit(driver).await
}
