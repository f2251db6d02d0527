use machine_runtime::StartError;

use super::shop::Shop;

/// A module for each release of one machine, with its source as text.
macro_rules! releases {
    ($($name:ident { $($table:tt)* })*) => {
        $(mod $name {
            machine_runtime::state_machine! { $($table)* }
            pub const SOURCE: &str = concat!("state_machine! {", stringify!($($table)*), "}");
        })*
    };
}

releases! {
    first {
        pub durable machine Ticket { initial: Open, terminal: [Closed] }
        transitions { Open + Close => Closed }
    }
    edited {
        pub durable machine Ticket { initial: Open, terminal: [Closed] }
        transitions { Open + Close => Closed, Open + Note => _ }
    }
    both {
        pub durable machine Ticket { initial: Open, terminal: [Closed], versions: 1..=2 }
        transitions { Open + Close => Closed, Open + Note => _ { versions: 2 } }
    }
    second {
        pub durable machine Ticket { initial: Open, terminal: [Closed], versions: 2..=2 }
        transitions { Open + Close => Closed, Open + Note => _ }
    }
}

pub async fn publish_and_deprecate_steer_new_instances(mut shop: Shop) {
    shop.stock().await;
    let create = async |shop: &Shop, id: &str| {
        let tickets = both::Ticket::engine(shop.store.clone(), ()).draft(2).start().await.unwrap();
        tickets.create(id, ()).await.unwrap();
        let version = tickets.get(id).await.unwrap().version;
        tickets.shutdown().await;
        version
    };
    assert_eq!(create(&shop, "cart").await, 1);
    shop.shell.run("definitions", 0);
    shop.shell.run("show cart", 2);
    shop.shell.run("definitions publish 2 --yes", 2);
    shop.shell.run("definitions publish 3 --machine Ticket --yes", 2);
    shop.shell.run("definitions publish 2 --machine Ticket", 2);
    shop.shell.run("definitions publish 2 --machine Ticket --yes", 0);
    assert_eq!(create(&shop, "published").await, 2);
    shop.shell.run("definitions --machine Ticket deprecate 2 --yes --json", 0);
    assert_eq!(create(&shop, "deprecated").await, 1);
    shop.shell.run("list --status running", 0);
    shop.shell.snapshot("definitions");
}

pub async fn diff_agrees_with_the_engine(shop: Shop) {
    let Shop { shell, store, url } = &shop;
    let diff = |source: &str| {
        shell.write("new.rs", source);
        let output = shell.output(&format!("diff {url} new.rs"));
        (output.status, output.stdout.lines().next().unwrap_or(&output.stderr).to_owned())
    };
    assert_eq!(diff(first::SOURCE), (0, "Ticket, version 1: new".into()));
    let tickets = first::Ticket::engine(store.clone(), ()).start().await.unwrap();
    tickets.create("open", ()).await.unwrap();
    assert_eq!(diff(first::SOURCE), (0, "Ticket, version 1: unchanged".into()));
    assert_eq!(shell.stdout(&format!("diagram {url}")), shell.stdout("diagram new.rs"));

    assert_eq!(diff(edited::SOURCE), (1, "Ticket, version 1: its structure has changed".into()));
    assert!(matches!(edited::Ticket::engine(store.clone(), ()).start().await, Err(StartError::Changed { .. })));

    assert_eq!(diff(second::SOURCE), (1, "Ticket, version 1: dropped, with 1 unfinished instance".into()));
    assert!(matches!(second::Ticket::engine(store.clone(), ()).start().await, Err(StartError::Dropped { .. })));

    assert_eq!(diff(both::SOURCE).0, 0);
    both::Ticket::engine(store.clone(), ()).draft(2).start().await.unwrap().shutdown().await;
    assert_eq!(diff(&both::SOURCE.replace("Note", "Remark")).0, 0, "a draft may change");

    tickets.fire("open", first::TicketEvent::Close).await.unwrap();
    assert_eq!(diff(second::SOURCE), (0, "Ticket, version 1: dropped, with no unfinished instance".into()));
    second::Ticket::engine(store.clone(), ()).start().await.unwrap().shutdown().await;
    tickets.shutdown().await;
}
