//! The `sagabus` library by itself.

mod batches;
mod capture;
mod consumer;
mod deployment;
mod outages;
mod outsider;
mod packing;
mod plain;
mod promises;
mod recorder;
mod relay;
mod rig;
mod storage;
mod tls;
