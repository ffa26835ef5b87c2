//! A page as Markdown, with or without the `html` feature.

use reqwest::Url;

use crate::page;

/// What is worth reading in a body.
pub struct Page {
    pub title: String,
    pub markdown: String,
    /// Says why this is not the whole page.
    pub cut: Option<String>,
}

/// What is worth reading in a page, as Markdown. `source` is its URL or absolute path.
pub fn markdown_of(html: &str, source: &str) -> Result<String, String> {
    convert(html, source, page::read)
}

/// Likewise for all of a page, with what stands beside its article.
pub fn whole_markdown_of(html: &str, source: &str) -> Result<String, String> {
    convert(html, source, page::read_whole)
}

fn convert(html: &str, source: &str, read: fn(&str, &Url) -> Page) -> Result<String, String> {
    let url =
        Url::from_file_path(source).or_else(|()| Url::parse(source)).map_err(|error| error.to_string())?;
    let page = read(html, &url);
    page.cut.map_or(Ok(page.markdown), Err)
}
