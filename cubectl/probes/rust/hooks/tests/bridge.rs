//! Lets clippy see the bridge, which is otherwise compiled only within the edited crates.
#![allow(dead_code)]

#[path = "../../bridge.rs"]
mod bridge;
#[path = "../../events.rs"]
mod events;
