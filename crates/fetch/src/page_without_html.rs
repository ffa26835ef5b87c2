//! Stands for `page.rs` in a build without the `html` feature.

use pawl_core::text::needs_feature;
use reqwest::Url;

pub use self::read as read_whole;
use crate::readable::Page;

pub fn read(_: &str, _: &Url) -> Page {
    Page { title: String::new(), markdown: String::new(), cut: Some(needs_feature("reading HTML", "html")) }
}

/// A search result is of use with its markup too.
pub fn text_of(fragment: String) -> String {
    fragment
}
