//! Questions about tags and early mail.

use machine_runtime::store::{Count, Filter, Listed, Mail, Tag};
use mongodb::bson::{Bson, Document, doc};

use super::rows::{by_expiry, held, value_id};
use super::{below, with};
use crate::document::{Fields, long};
use crate::error::Failure;
use crate::read::{columns, count, each};
use crate::server::Server;

impl Server {
    /// The stages that turn each tag into its instance's record, with the tag's `value`, and leave out orphans.
    fn records_of_tags(&self) -> [Document; 5] {
        let lookup = doc! {
            "from": self.instances.name(),
            "localField": "record",
            "foreignField": "_id",
            "pipeline": [{ "$project": { "context": 0, "body": 0 } }],
            "as": "record",
        };
        [
            doc! { "$set": { "record": { "machine": "$_id.machine", "id": "$_id.id" } } },
            doc! { "$lookup": lookup },
            doc! { "$unwind": "$record" },
            doc! { "$match": { "$expr": { "$eq": ["$incarnation", "$record.incarnation"] } } },
            doc! { "$replaceWith": { "$mergeObjects": ["$record", { "value": "$_id.value" }] } },
        ]
    }

    /// The stages that keep a record if it has the tag, or meets the `alternative`.
    fn having(&self, tag: &Tag, alternative: Bson) -> [Document; 3] {
        let (name, value) = (doc! { "$literal": &tag.name }, doc! { "$literal": &tag.value });
        // `$set` would merge a plain document into what an earlier stage left in the field.
        let id = doc! { "machine": "$_id.machine", "name": name, "value": value, "id": "$_id.id" };
        let lookup = doc! { "from": self.extras.tags.name(), "localField": "tag", "foreignField": "_id", "as": "tag" };
        [
            doc! { "$set": { "tag": { "$mergeObjects": [id] } } },
            doc! { "$lookup": lookup },
            doc! { "$match": { "$expr": { "$or": [{ "$in": ["$incarnation", "$tag.incarnation"] }, alternative] } } },
        ]
    }

    /// A page of the instances that have the `first` tag and pass the filter.
    pub(crate) async fn list_tagged(
        &self,
        machine: &str,
        first: &Tag,
        filter: &Filter,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Listed>, Failure> {
        if limit == 0 {
            return Ok(Vec::new());
        }
        let all = value_id(machine, &first.name, &first.value);
        let start = after.map_or(all.clone(), |id| with(all.clone(), "id", id));
        let range = doc! { "_id": { "$gt": start, "$lt": with(all, "end", Bson::MaxKey) } };
        let mut stages = vec![doc! { "$match": range }, doc! { "$sort": { "_id": 1 } }];
        stages.extend(self.records_of_tags());
        stages.push(doc! { "$match": columns(filter) });
        for tag in filter.tags.iter().filter(|tag| *tag != first) {
            stages.extend(self.having(tag, false.into()));
        }
        if let Some(state) = &filter.state {
            stages.extend(self.having(&Tag::leaf(state), doc! { "$eq": ["$state", { "$literal": state }] }.into()));
        }
        stages.push(doc! { "$limit": long(limit).min(i32::MAX.into()) });
        each(self.aggregate(&self.extras.tags, stages, "_id_").await?, Fields::listed)
    }

    pub(crate) async fn tag_counts(
        &self,
        machine: &str,
        name: &str,
        value: Option<&str>,
    ) -> Result<Vec<(String, Count)>, Failure> {
        let all = value.map_or(doc! { "machine": machine, "name": name }, |value| value_id(machine, name, value));
        let group = doc! { "value": "$value", "version": "$version", "state": "$state", "status": "$status" };
        let mut stages = vec![doc! { "$match": below(all) }];
        stages.extend(self.records_of_tags());
        stages.push(doc! { "$group": { "_id": group, "n": { "$sum": 1 } } });
        each(self.aggregate(&self.extras.tags, stages, "_id_").await?, |group| Ok((group.id("value")?, count(group)?)))
    }

    pub(crate) async fn early_mail(&self, machine: &str, limit: usize) -> Result<Vec<(Tag, Mail)>, Failure> {
        let found = self.find(&self.extras.early_mail, by_expiry(machine, doc! { "place": { "$gte": 0 } }, limit));
        found.await?.into_iter().map(|fields| Ok(held(fields)?.into_early_mail())).collect()
    }
}
