//! DBOS for Rust: a workflow of five steps, run directly and not through a queue.

use anyhow::{Result, anyhow};
use dbos::{Config, DBOS, RunOptions, WorkflowRef};

use crate::load::{Contender, new_id};
use crate::order::{Basket, STEPS};

pub struct Dbos {
    instance: DBOS,
    order: WorkflowRef<Basket, (), dbos::EngineOnly>,
    event: WorkflowRef<Basket, (), dbos::EngineOnly>,
}

async fn order(_: Basket) -> dbos::Result<()> {
    for (event, _) in STEPS {
        dbos::step(event, || async { dbos::Result::Ok(()) }).await?;
    }
    Ok(())
}

async fn event(_: Basket) -> dbos::Result<()> {
    dbos::step("add", || async { dbos::Result::Ok(()) }).await
}

impl Dbos {
    pub async fn launch(url: &str) -> Result<Self> {
        let mut config = Config::new("bench", url);
        config.app_version = Some("1".into());
        config.max_connections = 32;
        // Its triggers would make every commit take a server-wide lock, and this workflow awaits no message.
        config.use_listen_notify = false;
        let instance = DBOS::new(config);
        let order = instance.register_workflow("order", order).map_err(failure)?;
        let event = instance.register_workflow("event", event).map_err(failure)?;
        instance.launch().await.map_err(failure)?;
        Ok(Self { instance, order, event })
    }

    pub fn contender(&self, callers: usize) -> Contender {
        let order = self.order.clone();
        Contender::new("DBOS for Rust 0.5", callers, move |_| {
            let (order, id) = (order.clone(), new_id());
            async move {
                let options = RunOptions { workflow_id: Some(&id), ..RunOptions::default() };
                order.run_with(Basket::new(), options).await.map_err(failure)
            }
        })
    }

    /// Each event is a workflow of one step, whose id is its key. Nothing keeps the order's state, and nothing creates it.
    pub fn a_workflow_an_event(&self, callers: usize) -> Contender {
        let event = self.event.clone();
        Contender::new("DBOS for Rust 0.5, a workflow an event", callers, move |_| {
            let (event, order) = (event.clone(), new_id());
            async move {
                for (key, _) in STEPS {
                    let id = format!("{order}-{key}");
                    let options = RunOptions { workflow_id: Some(&id), ..RunOptions::default() };
                    event.run_with(Basket::new(), options).await.map_err(failure)?;
                }
                Ok(())
            }
        })
    }

    pub async fn shutdown(self) {
        self.instance.shutdown().await;
    }
}

fn failure(error: dbos::Error) -> anyhow::Error {
    anyhow!("DBOS failed: {error}")
}
