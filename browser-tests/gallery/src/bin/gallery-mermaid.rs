//! Prints each machine's `MERMAID`, as one JSON object.

use machine_gallery::{awkward, claim, order, protocols, subscription};

fn main() {
    let diagrams = serde_json::json!({
        "Claim": claim::Claim::MERMAID,
        "Http2Stream": protocols::Http2Stream::MERMAID,
        "Keywords": awkward::Keywords::MERMAID,
        "Order": order::Order::MERMAID,
        "Punctuation": awkward::Punctuation::MERMAID,
        "Subscription": subscription::Subscription::MERMAID,
        "Tcp": protocols::Tcp::MERMAID,
    });
    println!("{diagrams}");
}
