//! Measures the engine on each store, beside hand-written code and DBOS. `scripts/bench` runs it.

mod children;
mod crowds;
mod database;
mod events;
mod load;
mod lookups;
mod order;
mod peers;
mod proxy;
mod report;
mod scale;
mod throughput;
mod waking;
mod watched;
mod worker;

use anyhow::{Result, bail};

use database::Kind;

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--worker", url, callers] => worker::serve(url, callers.parse()?).await,
        ["--restart", few, many] => scale::restart(few, many).await,
        [] => bail!("name the parts to run, or use scripts/bench"),
        ref parts => {
            for part in parts {
                run(part).await?;
            }
            Ok(())
        }
    }
}

async fn run(part: &str) -> Result<()> {
    let (work, kinds) = match part.split_once(':') {
        None if part == "distance" => (part, &[Kind::Postgres][..]),
        None => (part, &[Kind::Sqlite, Kind::Postgres][..]),
        Some((work, "sqlite")) => (work, &[Kind::Sqlite][..]),
        Some((work, "postgres")) => (work, &[Kind::Postgres][..]),
        Some((work, "mysql")) => (work, &[Kind::Mysql][..]),
        Some((work, "mongodb")) => (work, &[Kind::Mongodb][..]),
        Some((_, store)) => bail!("{store:?} is not sqlite, postgres, mysql or mongodb"),
    };
    match work {
        "memory" => return throughput::memory().await,
        "sqlite" => return throughput::sqlite().await,
        "postgres" => return throughput::postgres().await,
        "mysql" => return throughput::mysql().await,
        "mongodb" => return throughput::mongodb().await,
        "dbos-python" => return throughput::dbos_python().await,
        "temporal" => return throughput::temporal().await,
        _ => {}
    }
    for &kind in kinds {
        match work {
            "callers" => crowds::callers(kind).await?,
            "workers" => crowds::workers(kind).await?,
            "million" => scale::million(kind).await?,
            "age" => scale::age(kind).await?,
            "events" => events::compare(kind, None).await?,
            "distance" => {
                events::round_trips(kind).await?;
                events::compare(kind, Some(1)).await?;
                events::compare(kind, Some(5)).await?;
            }
            "waking" => waking::waking(kind).await?,
            "lookups" => lookups::lookups(kind).await?,
            "children" => children::children(kind).await?,
            _ => bail!("there is no part {work:?}: see scripts/bench --help"),
        }
    }
    Ok(())
}
