//! A Wasm module, run as a WASI command. The host functions are its imports from `pawl`.

use std::sync::Arc;

use serde_json::Value;
use wasmi::{
    Caller, Config, Engine, Error, Extern, ExternType, Linker, Module, Store, StoreLimits,
    StoreLimitsBuilder, TrapCode, Val, ValType,
};

use super::{
    replay::{Replay, as_text},
    wasi::{self, Memory, Wasi},
};

const PAGE: u64 = 64 * 1024;
const MAX_TABLE: usize = 1 << 20;
const MAX_CALL_DEPTH: usize = 20_000;
const MAX_STACK: usize = 16 << 20;

struct State {
    wasi: Wasi,
    limits: StoreLimits,
    replay: Arc<Replay>,
    /// The text of the last host call's result or error.
    answer: Vec<u8>,
}

pub fn run(source: &[u8], replay: &Arc<Replay>) -> Result<String, String> {
    let order = &replay.order;
    let mut config = Config::default();
    config.consume_fuel(true).set_max_recursion_depth(MAX_CALL_DEPTH).set_max_stack_height(MAX_STACK);
    let engine = Engine::new(&config);
    if source.starts_with(b"\0asm\x0d") {
        return Err(format!("{} is a component; build it as a module for WASI preview 1", order.name));
    }
    let text = (!source.starts_with(b"\0asm")).then(|| pawl_core::text::decode(source));
    let module = Module::new(&engine, text.as_deref().map_or(source, str::as_bytes))
        .map_err(|error| format!("{} is no valid module: {error}", order.name))?;
    if !matches!(module.get_export("_start"), Some(ExternType::Func(_))) {
        return Err(format!("{} exports no `_start`; build it as a command, not as a library", order.name));
    }
    let pages = module.get_export("memory").and_then(|export| Some(export.memory()?.minimum()));
    if pages.is_some_and(|pages| pages > order.memory / PAGE) {
        return Err(order.out_of_memory());
    }
    let limits = StoreLimitsBuilder::new()
        .memory_size(usize::try_from(order.memory).unwrap_or(usize::MAX))
        .table_elements(MAX_TABLE)
        .trap_on_grow_failure(true);
    let (wasi, limits) = (Wasi::new(replay.clone()), limits.build());
    let mut store = Store::new(&engine, State { wasi, limits, replay: replay.clone(), answer: Vec::new() });
    store.limiter(|state| &mut state.limits);
    let Err(error) = start(&module, &mut store) else { return Ok(store.into_data().wasi.finish()) };
    let printed = store.into_data().wasi.finish();
    Err(match (error.i32_exit_status(), error.as_trap_code()) {
        (Some(0), _) => return Ok(printed),
        (Some(code), _) => format!("Exit code {code}\n{printed}").trim_end().into(),
        (None, Some(TrapCode::OutOfFuel)) => {
            format!("it used up its {} units of fuel. `fuel` in its skill.toml sets the limit", order.fuel)
        }
        (None, Some(TrapCode::GrowthOperationLimited)) => order.out_of_memory(),
        (None, Some(TrapCode::StackOverflow)) => "its calls nest too deeply".into(),
        (None, Some(_) | None) => format!("{}: {error}", order.name),
    })
}

fn start(module: &Module, store: &mut Store<State>) -> Result<(), Error> {
    store.set_fuel(store.data().replay.order.fuel)?;
    let mut linker = Linker::new(store.engine());
    // A module may import one name twice.
    linker.allow_shadowing(true);
    for import in module.imports() {
        let (space, name) = (import.module(), import.name().to_owned());
        let is_wasi = space == wasi::MODULE;
        let known = is_wasi || space == "pawl" && FUNCTIONS.contains(&name.as_str());
        let Some(kind) =
            import.ty().func().filter(|kind| known && matches!(kind.results(), [] | [ValType::I32]))
        else {
            return Err(Error::new(format!(
                "it imports {space}.{name}, which pawl does not offer. It offers {} and, from `pawl`, {}",
                wasi::MODULE,
                FUNCTIONS.join(", ")
            )));
        };
        linker.func_new(space, import.name(), kind.clone(), move |caller, given, results| {
            let result = call(caller, is_wasi, &name, given)?;
            results.fill(Val::I32(result));
            Ok(())
        })?;
    }
    let instance = linker.instantiate_and_start(&mut *store, module)?;
    instance.get_typed_func::<(), ()>(&*store, "_start")?.call(store, ())
}

fn call(mut caller: Caller<'_, State>, is_wasi: bool, name: &str, given: &[Val]) -> Result<i32, Error> {
    let mut words = [0; 6];
    for (word, value) in words.iter_mut().zip(given) {
        *word = value.i32().map_or(0, |word| word.cast_unsigned() as usize);
    }
    if is_wasi && name == "proc_exit" {
        return Err(Error::i32_exit(words[0] as i32));
    }
    let memory = caller.get_export("memory").and_then(Extern::into_memory);
    let memory = memory.ok_or_else(|| Error::new("it exports no `memory`"))?;
    let (bytes, state) = memory.data_and_store_mut(&mut caller);
    if is_wasi {
        state.wasi.call(name, words, Memory(bytes))
    } else {
        host(state, name, words, Memory(bytes))
    }
}

const FUNCTIONS: [&str; 6] = ["read_file", "http_get", "http_post", "env", "log", "answer"];

/// Each text is an address and a length. A result of `n` bytes gives `n`, and an error of `n` bytes `-1 - n`.
fn host(state: &mut State, name: &str, words: [usize; 6], mut memory: Memory<'_>) -> Result<i32, Error> {
    let outside = || Error::new(format!("it gave `{name}` an address outside its memory"));
    if name == "answer" {
        let fitting = &state.answer[..state.answer.len().min(words[1])];
        return memory.put(words[0], fitting).map(|()| fitting.len() as i32).ok_or_else(outside);
    }
    let text =
        |at: usize| memory.get(words[at], words[at + 1]).map(String::from_utf8_lossy).ok_or_else(outside);
    let headers = |text: &str| match text {
        "" => Ok(Value::Null),
        _ => serde_json::from_str(text).map_err(|error| format!("the headers are not valid JSON: {error}")),
    };
    let (host, first) = (&state.replay, text(0)?);
    let answer = match name {
        "read_file" => host.read_file(&first),
        "env" => host.env(&first),
        "http_get" => headers(&text(2)?).and_then(|headers| host.http_get(&first, headers)),
        "http_post" => {
            let body = text(2)?.into();
            headers(&text(4)?).and_then(|headers| host.http_post(&first, body, headers))
        }
        _ => {
            host.log(&first);
            return Ok(0);
        }
    };
    let failed = answer.is_err();
    state.answer = answer.map_or_else(String::into_bytes, |value| as_text(value).into_bytes());
    let length = state.answer.len() as i32;
    Ok(if failed { -1 - length } else { length })
}
