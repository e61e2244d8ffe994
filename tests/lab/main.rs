//! Real cells, on each engine that works here.

mod agents;
mod audit;
mod bisect;
mod cache_faults;
mod calibration;
mod catalogue;
#[path = "../common/mod.rs"]
mod common;
mod engine_faults;
mod export;
mod first_use;
mod gate;
mod hosts;
mod impostors;
mod isolation;
mod languages;
mod live;
mod mutation;
mod output_folder;
mod replay;
mod resume;
mod sweep;
mod verdicts;
mod witness;
mod workflows;
