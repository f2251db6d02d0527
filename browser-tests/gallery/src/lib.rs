//! Machines whose diagrams the browser tests look at.

pub mod awkward;
pub mod claim;
pub mod market;
pub mod order;
pub mod parcel;
pub mod protocols;
pub mod shop;
pub mod subscription;
