//! Questions about many instances, and the tables of definitions and traffic.

use std::collections::BTreeMap;

use machine_runtime::store::{Count, Filter, Listed, Status, StoreError, StoredDefinition, Tag, Traffic};

use crate::extras::tags;
use crate::records::{SUMMARY, listing, stamp};
use crate::statement::build;
use crate::{Access, Dialect, Driver, Row, Statement, Value};

/// Keeps a statement well within every database's limits on parameters and on the terms of a union.
const PARTS_PER_STATEMENT: usize = 100;

/// The state, status and version that some instances share.
type Group = (String, Status, u32);

/// Goes on with a condition, for the two parts of an index of groups that is split.
const RESTING: &str = "AND coalesce(lease, -1) < 0";
const BUSY: &str = "AND coalesce(lease, -1) >= 0";

/// The conditions that have a query use the index of groups, and the one for busy instances if there is one. An upgrade
/// that comes after this look costs one query its speed, and no query its result.
async fn indexes<D: Driver>(driver: &D) -> Result<(&'static str, Option<&'static str>), StoreError> {
    match D::Dialect::LISTING {
        Some(step) if step.is_done(driver).await? => Ok((RESTING, Some(BUSY))),
        _ => Ok(("", None)),
    }
}

/// As `Store::list`.
///
/// One index serves every filter, since each further one would slow every commit. It holds each group in order of
/// id, so a page is the merge of a page from each matching group.
pub async fn list<D: Driver>(
    driver: &D,
    machine: &str,
    filter: &Filter,
    after: Option<&str>,
    limit: usize,
) -> Result<Vec<Listed>, StoreError> {
    let page = |collation| PageQuery::new(machine, filter, after, limit, collation);
    filter.check()?;
    let mut answer = if let Some(first) = filter.tags.first() {
        driver.query(tags::page::<D::Dialect>(machine, first, filter, after, limit)).await?
    } else if *filter == Filter::default() {
        driver.query(page("").of_all()).await?
    } else {
        let (filter, page) = (filter.clone(), page(D::Dialect::GROUP_COLLATION));
        let (only, busy) = indexes(driver).await?;
        let merge = move |rows: Vec<Row>| {
            let groups = rows.into_iter().map(|mut row| Ok((row.take()?, row.take()?, row.take()?)));
            let mut groups = groups.collect::<Result<Vec<Group>, StoreError>>()?;
            groups.retain(|(state, status, version)| {
                filter.state.as_ref().is_none_or(|wanted| wanted == state)
                    && filter.status.is_none_or(|wanted| wanted == *status)
                    && filter.version.is_none_or(|wanted| wanted == *version)
            });
            let pages = groups.chunks(PARTS_PER_STATEMENT).map(|groups| page.of_groups::<D::Dialect>(groups, only));
            Ok(pages.chain(busy.map(|busy| page.of_few(&filter, busy))).collect())
        };
        let groups = Statement::new(D::Dialect::groups(only)).bind(machine);
        driver.transaction(Access::Snapshot, groups, Box::new(merge)).await?
    };
    if let Some(state) = filter.state.as_ref().filter(|_| filter.tags.is_empty())
        && D::Dialect::EXTRAS.is_done(driver).await?
    {
        answer.append(driver.query(tags::page::<D::Dialect>(machine, &Tag::leaf(state), filter, after, limit)).await?);
    }
    let mut lines = answer.decode(|row| {
        Ok(build!(Listed {
            id: row.take()?,
            stamp: stamp(row)?,
            listing: listing(row)?,
            created_at: row.take()?,
            updated_at: row.take()?,
        }))
    })?;
    lines.sort_by(|left, right| left.id.cmp(&right.id));
    lines.dedup_by(|left, right| left.id == right.id);
    lines.truncate(limit);
    Ok(lines)
}

/// The conditions of a list that are the same in every group. The machine is `$1` and the limit `$2`.
struct PageQuery(Statement);

impl PageQuery {
    fn new(machine: &str, filter: &Filter, after: Option<&str>, limit: usize, collation: &str) -> Self {
        let mut conditions = Statement::new(format!("machine {collation} = $1")).bind(machine).bind(limit);
        let bounds = [
            (&*format!("id {collation} >"), after.map(Value::from)),
            ("created_at <", filter.created_before.map(Into::into)),
            ("updated_at <", filter.updated_before.map(Into::into)),
        ];
        conditions.and_each(bounds);
        Self(conditions)
    }

    fn of_all(self) -> Statement {
        let sql = format!("SELECT i.id, {SUMMARY} FROM @instances i WHERE {} ORDER BY id LIMIT $2", self.0.sql);
        Statement { sql, ..self.0 }
    }

    /// For instances that are few enough to be sorted.
    fn of_few(&self, filter: &Filter, only: &str) -> Statement {
        let mut conditions = self.0.clone();
        conditions.and_each([
            ("state =", filter.state.as_deref().map(Value::from)),
            ("status =", filter.status.map(|status| status.as_str().into())),
            ("version =", filter.version.map(Into::into)),
        ]);
        // The inner query keeps the planner from reading every instance in the order of the key.
        let sql = format!(
            "SELECT i.id, {SUMMARY} FROM (SELECT * FROM @instances WHERE {} {only} OFFSET 0) i ORDER BY id LIMIT $2",
            conditions.sql
        );
        Statement { sql, ..conditions }
    }

    fn of_groups<D: Dialect>(&self, groups: &[Group], only: &str) -> Statement {
        let mut statement = self.0.clone();
        let (index, collation, conditions) = (D::using_index("#instances_group"), D::GROUP_COLLATION, &self.0.sql);
        let pages = groups.iter().map(|(state, status, version)| {
            let state = statement.parameter(&**state);
            format!(
                "SELECT * FROM (SELECT i.id, {SUMMARY} FROM @instances i {index}
                 WHERE {conditions} {only} AND state = {state} AND status = '{status}' AND version = {version}
                 ORDER BY id {collation} LIMIT $2) page"
            )
        });
        statement.sql = pages.collect::<Vec<_>>().join(" UNION ALL ") + " ORDER BY 1 LIMIT $2";
        statement
    }
}

/// As `Store::counts`.
pub async fn counts<D: Driver>(driver: &D, machine: &str) -> Result<Vec<Count>, StoreError> {
    let (index, collation) = (D::Dialect::using_index("#instances_group"), D::Dialect::GROUP_COLLATION);
    let (only, busy) = indexes(driver).await?;
    let count = |only| {
        format!(
            "SELECT version, state, status, count(*) FROM @instances {index} WHERE machine {collation} = $1 {only}
             GROUP BY state, status, version"
        )
    };
    let parts: Vec<_> = [only].into_iter().chain(busy).map(count).collect();
    let mut counts = BTreeMap::<(u32, String, Status), u64>::new();
    for mut row in driver.query(Statement::new(parts.join(" UNION ALL ")).bind(machine)).await?.rows {
        let group = (row.take()?, row.take()?, row.take()?);
        *counts.entry(group).or_default() += row.take::<u64>()?;
    }
    Ok(counts.into_iter().map(|((version, state, status), count)| Count::new(version, state, status, count)).collect())
}

/// As `Store::add_traffic`.
pub async fn add_traffic<D: Driver>(driver: &D, machine: &str, traffic: &[Traffic]) -> Result<(), StoreError> {
    let insert = |counters: &[Traffic]| {
        let mut insert = Statement::default().bind(machine);
        let rows = counters.iter().map(|counter| {
            let cells = [counter.version.into(), Value::from(&*counter.edge), counter.taken.into()];
            format!("($1, {})", cells.map(|cell| insert.parameter(cell)).join(", "))
        });
        let rows = rows.collect::<Vec<_>>().join(", ");
        insert.sql =
            format!("INSERT INTO @traffic (machine, version, edge, taken) VALUES {rows} {}", D::Dialect::ADD_TAKEN);
        insert
    };
    let mut inserts = traffic.chunks(PARTS_PER_STATEMENT).map(insert);
    let Some(first) = inserts.next() else { return Ok(()) };
    let rest: Vec<_> = inserts.collect();
    driver.transaction(Access::Write, first, Box::new(move |_| Ok(rest.clone()))).await.map(drop)
}

/// As `Store::traffic`.
pub async fn traffic(driver: &impl Driver, machine: &str) -> Result<Vec<Traffic>, StoreError> {
    let statement = Statement::new("SELECT version, edge, taken FROM @traffic WHERE machine = $1").bind(machine);
    driver.query(statement).await?.decode(|row| Ok(Traffic::new(row.take()?, row.take::<String>()?, row.take()?)))
}

/// As `Store::definitions`.
pub async fn definitions(driver: &impl Driver, machine: Option<&str>) -> Result<Vec<StoredDefinition>, StoreError> {
    let mut select = Statement::default();
    let only = machine.map(|machine| format!("WHERE machine = {}", select.parameter(machine))).unwrap_or_default();
    select.sql = format!("SELECT machine, version, revision, status, body FROM @definitions {only} ORDER BY 1, 2");
    driver.query(select).await?.decode(|row| {
        Ok(build!(StoredDefinition {
            machine: row.take()?,
            version: row.take()?,
            revision: row.take()?,
            status: row.take()?,
            body: row.take()?,
        }))
    })
}

/// As `Store::define`.
pub async fn define<D: Driver>(driver: &D, definition: &StoredDefinition) -> Result<bool, StoreError> {
    let [insert, unless_present] = D::Dialect::INSERT_NEW;
    let sql = if definition.revision == 1 {
        format!(
            "{insert} INTO @definitions (machine, version, revision, status, body) VALUES ($1, $2, $3, $4, $5)
             {unless_present}"
        )
    } else {
        "UPDATE @definitions SET revision = $3, status = $4, body = $5
         WHERE machine = $1 AND version = $2 AND revision = $3 - 1"
            .to_owned()
    };
    let key = Statement::new(sql).bind(&*definition.machine).bind(definition.version);
    let statement = key.bind(definition.revision).bind(definition.status.as_str()).bind(&*definition.body);
    Ok(driver.execute(statement).await? > 0)
}
