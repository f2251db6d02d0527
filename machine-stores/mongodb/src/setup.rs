//! Connects, checks that the server and the data are fit, and creates the collections.

use std::time::Duration;

use futures_util::future::{join, join_all};
use machine_runtime::store::{StoreError, StoreErrorKind};
use mongodb::bson::{DateTime, Document, doc};
use mongodb::error::ErrorKind;
use mongodb::options::{ClientOptions, ConnectionString, DriverInfo, IndexOptions};
use mongodb::{Client, Collection, Database, IndexModel};

use crate::document::Fields;
use crate::error::{Failure, error};
use crate::extras::{DUE_AT, EXPIRY, WAITING};
use crate::server::Server;
use crate::transaction::DRIVER_NAME;

/// The number of the stored format.
const FORMAT: u32 = 1;
/// How long a call looks for a server, unless the URL says otherwise. The driver would take 30 seconds.
const SEARCH_TIME: Duration = Duration::from_secs(5);
const NAMESPACE_EXISTS: i32 = 48;

pub(crate) const BY_ID: &str = "by_id";
pub(crate) const BY_STATE: &str = "by_state";
pub(crate) const BY_STATUS: &str = "by_status";
pub(crate) const WAKE_AT: &str = "wake_at";
pub(crate) const MAIL_AT: &str = "mail_at";
pub(crate) const INBOX: &str = "inbox";

/// Matches the records among the documents. Unlike `$exists`, an index alone can answer it.
pub(crate) fn is_record() -> Document {
    doc! { "state": { "$gte": "" } }
}

/// Each is partial, so that journal pages and spent receipts cost it nothing.
fn indexes() -> impl Iterator<Item = IndexModel> {
    let is_set = doc! { "$gte": DateTime::from_millis(0) };
    let indexes = [
        (BY_ID, doc! { "_id.machine": 1, "_id.id": 1 }, is_record()),
        (BY_STATE, doc! { "_id.machine": 1, "state": 1, "_id.id": 1, "status": 1, "version": 1 }, is_record()),
        (BY_STATUS, doc! { "_id.machine": 1, "status": 1, "_id.id": 1 }, is_record()),
        (WAKE_AT, doc! { "_id.machine": 1, "version": 1, WAKE_AT: 1 }, doc! { WAKE_AT: &is_set }),
        (MAIL_AT, doc! { "_id.machine": 1, "version": 1, MAIL_AT: 1 }, doc! { MAIL_AT: &is_set }),
        (INBOX, doc! { "_id.machine": 1, "_id.id": 1, "deferred": 1, "place": 1 }, doc! { "place": { "$gte": 0 } }),
    ];
    indexes.into_iter().map(|(name, keys, only)| index(name, keys, Some(only)))
}

fn index(name: &str, keys: Document, only: Option<Document>) -> IndexModel {
    let options = IndexOptions::builder().name(name.to_owned()).partial_filter_expression(only).build();
    IndexModel::builder().keys(keys).options(options).build()
}

pub(crate) async fn database(url: &str) -> Result<Database, Failure> {
    let parsed = ConnectionString::parse(url).map_err(|_| bad_url(url))?;
    let mut options = ClientOptions::parse(parsed).await?;
    options.server_selection_timeout.get_or_insert(SEARCH_TIME);
    options.driver_info = Some(DriverInfo::builder().name(DRIVER_NAME).build());
    let database = Client::with_options(options)?.default_database();
    Ok(database.ok_or_else(|| misconfigured("the URL names no database: add one, as in mongodb://HOST/DATABASE"))?)
}

/// The driver's message may quote a password that it took for a port, so only one about the options is passed on.
fn bad_url(url: &str) -> StoreError {
    let options = url.rsplit('@').next().and_then(|rest| rest.split_once('?')).map_or("", |(_, options)| options);
    match ConnectionString::parse(format!("mongodb://user:password@host/?{options}")) {
        Err(_) if ["password", "authmechanismproperties"].iter().any(|name| options.to_lowercase().contains(name)) => {
            misconfigured(
                "the URL's options are not valid, and are not quoted because they hold a secret. The user's password \
                 goes before the host, as in mongodb://USER:PASSWORD@HOST/DATABASE",
            )
        }
        Err(cause) => misconfigured(&format!("the URL's options are not valid: {}", cause.kind)),
        Ok(_) => misconfigured(
            "the URL is not of the form mongodb://USER:PASSWORD@HOST:PORT/DATABASE (any of @ : / ? # [ ] % in the user \
             or password must be percent-encoded)",
        ),
    }
}

/// What to do if the collections are not there.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Missing {
    Create,
    Refuse,
}

/// Safe to run from many processes at once, and to interrupt: each step can be repeated, and the format comes last.
pub(crate) async fn prepare(database: &Database, prefix: &str, missing: Missing) -> Result<Server, Failure> {
    if prefix.len() > 40 || !prefix.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_')) {
        return Err(misconfigured(&format!("the prefix {prefix:?} must be up to 40 of a-z, 0-9 and _")).into());
    }
    let server = Server::new(database, prefix);
    let hello = server.hello().await.map_err(|failure| with_advice(failure.into()))?.0;
    if !hello.contains_key("setName") && hello.get_str("msg").ok() != Some("isdbgrid") {
        return Err(misconfigured(
            "this is a standalone server, which has no transactions. Restart mongod with `--replSet rs0` and run \
             `rs.initiate()` once: a replica set of one server will do",
        )
        .into());
    }
    if has_format(&server).await? {
        return Ok(server);
    }
    if missing == Missing::Refuse {
        let message = format!("there are no collections {prefix}*: check the database's name and the prefix");
        return Err(misconfigured(&message).into());
    }
    let collections = [&server.instances, &server.definitions, &server.traffic, &server.format];
    refuse_unfit(&server, &collections).await?;
    for collection in collections {
        // Another process may have finished the set-up and begun to write since the format was looked for.
        if collection.find_one(doc! {}).await?.is_some() && !has_format(&server).await? {
            let name = collection.name();
            let message = format!("the collection {name} holds another program's documents: choose another prefix");
            return Err(error(StoreErrorKind::Incompatible, message).into());
        }
    }
    create(&server, &collections).await?;
    server.instances.create_indexes(indexes()).await?;
    let format = doc! { "$setOnInsert": { "format": FORMAT } };
    server.format.update_one(doc! { "_id": "machine" }, format).upsert(true).await?;
    Ok(server)
}

/// All at once, since each waits for a majority's journal.
async fn create(server: &Server, collections: &[&Collection<Document>]) -> Result<(), Failure> {
    let creations =
        collections.iter().map(|collection| server.database.create_collection(collection.name()).into_future());
    for created in join_all(Vec::from_iter(creations)).await {
        match created {
            Err(cause) if matches!(&*cause.kind, ErrorKind::Command(error) if error.code == NAMESPACE_EXISTS) => {}
            created => created?,
        }
    }
    Ok(())
}

/// Adds the collections for tags, feeds and cells. As in [`prepare`], each step can be repeated and a mark comes last.
pub(crate) async fn add_extras(server: &Server, missing: Missing) -> Result<(), Failure> {
    let mark = doc! { "_id": "extras" };
    if server.format.find_one(mark.clone()).await?.is_some() {
        return Ok(());
    }
    if missing == Missing::Refuse {
        let message = "the collections for indexes, regions, children, feeds and limits are missing: open the store \
                       with `connect`, and start an engine that uses them or call `Store::prepare`";
        return Err(misconfigured(message).into());
    }
    let extras = &server.extras;
    refuse_unfit(server, &extras.all()).await?;
    create(server, &extras.all()).await?;
    let waiting = doc! { "_id.machine": 1, "_id.name": 1, "_id.value": 1, "place": 1 };
    let early_mail = [
        index(EXPIRY, doc! { "_id.machine": 1, "expires_at": 1 }, None),
        index(WAITING, waiting, Some(doc! { "place": { "$gte": 0 } })),
    ];
    let due = index(DUE_AT, doc! { "_id.machine": 1, "_id.feed": 1, DUE_AT: 1 }, None);
    let (early_mail, due) = (extras.early_mail.create_indexes(early_mail), extras.outboxes.create_index(due));
    let (early_mail, due) = join(early_mail.into_future(), due.into_future()).await;
    early_mail.and(due)?;
    server.format.update_one(mark, doc! { "$setOnInsert": { "format": 1 } }).upsert(true).await?;
    Ok(())
}

/// The driver's words for the commonest mistakes in a URL name none of their remedies.
fn with_advice(cause: StoreError) -> StoreError {
    let advice = match cause.to_string() {
        text if text.contains("peer certificate") => {
            let advice = "The URL's `tlsCAFile` names the authority to trust, and its host must be the certificate's";
            return StoreError::new(StoreErrorKind::Configuration, format!("{cause}\n{advice}"));
        }
        text if text.contains("Server selection") => {
            "If the server is up, check that it runs with `--replSet` under the URL's `replicaSet` name, that \
             `rs.initiate()` has run, and that the members' own host names can be reached from here"
        }
        text if text.contains("password is wrong") => {
            "The user is looked for in the URL's database, unless `authSource=admin` names another"
        }
        _ => return cause,
    };
    StoreError::new(cause.kind(), format!("{cause}\n{advice}"))
}

/// A collation would make one id of "a" and "A", and a capped collection or a view would lose or refuse writes.
async fn refuse_unfit(server: &Server, collections: &[&Collection<Document>]) -> Result<(), Failure> {
    let names: Vec<_> = collections.iter().map(|collection| collection.name()).collect();
    for option in ["collation", "capped", "timeseries", "viewOn"] {
        let filter = doc! { "name": { "$in": &names }, format!("options.{option}"): { "$exists": true } };
        if let Some(name) = server.database.list_collection_names().filter(filter).await?.pop() {
            let message = format!("{name} was created with the option `{option}`: drop it, or choose another prefix");
            return Err(error(StoreErrorKind::Incompatible, message).into());
        }
    }
    Ok(())
}

async fn has_format(server: &Server) -> Result<bool, Failure> {
    let Some(found) = server.format.find_one(doc! { "_id": "machine" }).await? else { return Ok(false) };
    match Fields(found).take("format")? {
        FORMAT => Ok(true),
        other => {
            let message = format!("the data is in format {other}, and this release reads format {FORMAT}: upgrade it");
            Err(error(StoreErrorKind::Incompatible, message).into())
        }
    }
}

fn misconfigured(message: &str) -> StoreError {
    error(StoreErrorKind::Configuration, message)
}
