//! Lua 5.4, with only the libraries that compute.

use std::sync::Arc;

use mlua::{Error, Lua, LuaOptions, LuaSerdeExt, StdLib, Value as LuaValue};
use pawl_core::text::decode;
use serde_json::Value;

use super::replay::{Replay, as_text};

/// Closes the ways out of the base library, and makes it deterministic.
const PRELUDE: &str = include_str!("prelude.lua");

pub fn run(source: &[u8], replay: &Arc<Replay>) -> Result<String, String> {
    evaluate(source, replay).map(as_text).map_err(|error| explain(&error, replay))
}

fn evaluate(source: &[u8], replay: &Arc<Replay>) -> mlua::Result<Value> {
    let order = &replay.order;
    let libraries = StdLib::COROUTINE | StdLib::MATH | StdLib::STRING | StdLib::TABLE | StdLib::UTF8;
    let lua = Lua::new_with(libraries, LuaOptions::new())?;
    lua.set_memory_limit(usize::try_from(order.memory).unwrap_or(usize::MAX))?;

    type Function = fn(&Replay, [Value; 3]) -> Result<Value, String>;
    let functions: [(&str, Function); 7] = [
        ("read_file", |host, [path, ..]| host.read_file(text(&path)?)),
        ("env", |host, [name, ..]| host.env(text(&name)?)),
        ("http_get", |host, [url, headers, _]| host.http_get(text(&url)?, headers)),
        ("http_post", |host, [url, body, headers]| host.http_post(text(&url)?, body, headers)),
        ("log", |host, [line, ..]| {
            host.log(&as_text(line));
            Ok(Value::Null)
        }),
        ("encode", |_, [value, ..]| Ok(value.to_string().into())),
        ("decode", |_, [json, ..]| {
            serde_json::from_str(text(&json)?).map_err(|error| format!("invalid JSON: {error}"))
        }),
    ];
    let host = lua.create_table()?;
    for (name, function) in functions {
        let replay = replay.clone();
        // The prelude raises the error, as a string that names the script's line.
        let function = lua.create_function(move |lua, (a, b, c): (LuaValue, LuaValue, LuaValue)| {
            let given = (|| Ok([from_lua(lua, a)?, from_lua(lua, b)?, from_lua(lua, c)?]))();
            match given.map_err(|error: Error| error.to_string()).and_then(|given| function(&replay, given)) {
                Ok(value) => Ok((to_lua(lua, &value)?, None)),
                Err(why) => Ok((LuaValue::Nil, Some(why))),
            }
        })?;
        host.set(name, function)?;
    }
    lua.load(PRELUDE).set_name("=pawl").call::<()>((host, order.start.seed, order.start.now))?;
    let globals = lua.globals();
    globals.set("args", to_lua(&lua, &order.arguments)?)?;
    globals.set("tool_name", order.tool.as_str())?;
    globals.set("skill_dir", order.folder.as_str())?;

    let source = decode(source);
    // A first line such as `#!/usr/bin/env lua` is for the shell.
    let source = if source.starts_with("#!") { format!("--{source}") } else { source.into_owned() };
    let chunk = lua.load(source).set_name(format!("@{}", order.name)).set_mode(mlua::chunk::ChunkMode::Text);
    from_lua(&lua, chunk.call(())?)
}

fn text(value: &Value) -> Result<&str, String> {
    value.as_str().ok_or_else(|| "its first argument must be a string".into())
}

fn to_lua(lua: &Lua, value: &Value) -> mlua::Result<LuaValue> {
    let options =
        mlua::serde::SerializeOptions::new().serialize_none_to_null(false).serialize_unit_to_null(false);
    lua.to_value_with(value, options)
}

fn from_lua(lua: &Lua, value: LuaValue) -> mlua::Result<Value> {
    match value {
        // `string.sub` counts bytes, and so cuts characters in two.
        LuaValue::String(text) => Ok(text.to_string_lossy().into()),
        other => lua.from_value_with(other, mlua::serde::DeserializeOptions::new().sort_keys(true)),
    }
}

fn explain(error: &Error, replay: &Replay) -> String {
    match error {
        Error::MemoryError(_) => replay.order.out_of_memory(),
        Error::CallbackError { cause, .. } => explain(cause, replay),
        Error::RuntimeError(text) => text.split("\nstack traceback:").next().unwrap_or_default().into(),
        Error::DeserializeError(why) => format!("what it returned can't be JSON: {why}"),
        other => other.to_string(),
    }
}
