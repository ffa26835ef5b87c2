//! Tests of mcp_serve.
