//! The library, through its documented items alone.

mod examples;
mod extensions;
mod library;
