//! Finds, installs and keeps skills and plugins.
