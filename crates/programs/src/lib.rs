//! Skills that are programs: commands, Lua, Rhai and Wasm.
