//! What the library sees of the probe, which is a program of its own from `main.rs`.

pub mod names;
