//! One build reports each mistake of a table, and the code that uses the table gets no errors of its own.

use machine_runtime::{ActionResult, MemoryStore, Step, state_machine};

state_machine! {
    durable machine Order { context: u32, initial: Cart, terminal: [Done] }
    events { Pay(u32), Ship, Cancel }
    actions { charge(amount: u32) }
    transitions {
        Cart + Pay(amount) => Paid { action: charge(amount) }
        Paid + Ship => Done { guard: *ctx > 5 }
        Paid + Ship => Held { guard: *ctx > 50 }
        Done + Cancel => Cart,
    }
}

struct Shop;

impl OrderActions for Shop {
    async fn charge(&self, step: &mut Step<Order>, amount: u32) -> ActionResult {
        step.ctx += amount;
        Ok(())
    }
}

state_machine! {
    machine Door { initial: Shut, terminal: [] }
    transitions {
        Shut + Push => Open,
        Open + Pull -> Shut,
    }
}

pub async fn pay() -> bool {
    let orders = Order::engine(MemoryStore::new(), Shop).start().await.unwrap();
    orders.fire("o-1", OrderEvent::Pay(5)).await.unwrap().state == OrderState::Paid
}

fn main() {
    assert_eq!(Door::new(()).fire(DoorEvent::Push), Ok(DoorState::Open));
    println!("{} {} {}", Order::MERMAID, Order::GRAPH.name, OrderState::Held);
}
