//! The `sagabus` library by itself.

mod batches;
mod calls;
mod capture;
mod consumer;
mod deployment;
mod outages;
mod outsider;
mod packing;
mod plain;
mod recorder;
mod relay;
mod rig;
mod sagas;
mod sharing;
mod storage;
mod tables;
mod timers;
mod tls;
