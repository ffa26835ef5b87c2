//! Stands for `pdf.rs` in a build without the `pdf` feature.

pub fn read_pdf_if_asked() {}

pub fn pages(_: &[u8]) -> Result<Vec<String>, String> {
    Err(pawl_core::text::needs_feature("reading a PDF", "pdf"))
}
