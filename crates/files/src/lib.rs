//! Records how commands change a workspace, and puts its files back.
//!
//! Invariant: a symbolic link is a file whose content is its target. None is ever followed.

mod cache;
mod closed;
mod compare;
mod copy;
mod disk;
mod index;
mod plan;
mod restore;
mod scanner;
mod small;
mod walk;

pub use self::{
    plan::{Plan, Target},
    restore::{Conflict, OnConflict, Reason, Restoration, RestoreError},
    scanner::Scanner,
    small::{make_folder_of, replace_file},
    walk::is_scanned,
};
