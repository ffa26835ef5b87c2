//! Each adapter against the fake of its service, and each fake against a real client.

mod markup;
mod slack;
mod telegram;
mod whatsapp;

mod discord;

use std::{
    io::Write,
    path::Path,
    process::Command,
    sync::{Arc, Mutex},
    time::Duration,
};

use pawl_channels::SERVICES;
use pawl_core::channel::{Account, Act, Called, Channel, Fault, Inbound, Sink, Taken};
use serde_json::Value;

fn open(service: &str, account: Account) -> Arc<dyn Channel> {
    let (_, open) = SERVICES.iter().find(|(name, _)| *name == service).unwrap();
    open(account, Arc::new(|| Ok(reqwest::Client::builder().no_proxy().tls_certs_only([])))).unwrap()
}

/// A router that only takes notes. It answers each press with `pressed`.
#[derive(Default)]
struct Notes {
    taken: Mutex<Vec<Inbound>>,
    bounced: Mutex<Vec<(String, Fault)>>,
    cursor: Mutex<Value>,
    connections: Mutex<usize>,
    /// While set, nothing can be stored.
    is_broken: Mutex<bool>,
}

impl Sink for Notes {
    fn take(&self, inbound: Inbound) -> Called<'_, Taken> {
        Box::pin(async move {
            if *self.is_broken.lock().unwrap() {
                return Err(Fault::Passing("the disk is full".into()));
            }
            let words = matches!(inbound.act, Act::Pressed(_)).then(|| "pressed".into());
            self.taken.lock().unwrap().push(inbound);
            Ok(Taken::new(true, words))
        })
    }

    fn bounce<'a>(&'a self, key: &'a str, why: Fault) -> Called<'a, ()> {
        self.bounced.lock().unwrap().push((key.into(), why));
        Box::pin(async { Ok(()) })
    }

    fn keep(&self, cursor: Value) -> Called<'_, ()> {
        *self.cursor.lock().unwrap() = cursor;
        Box::pin(async { Ok(()) })
    }

    fn connected(&self) {
        *self.connections.lock().unwrap() += 1;
    }
}

impl Notes {
    /// Goes on from the cursor that was last kept.
    fn listen(self: &Arc<Self>, channel: &Arc<dyn Channel>) -> tokio::task::JoinHandle<Fault> {
        let (notes, channel, cursor) = (self.clone(), channel.clone(), self.cursor.lock().unwrap().clone());
        tokio::spawn(async move { channel.listen(&*notes, cursor).await })
    }

    /// All that was taken, once there are this many.
    async fn taken(&self, count: usize) -> Vec<Inbound> {
        until("messages are taken", || self.taken.lock().unwrap().len() >= count).await;
        self.taken.lock().unwrap().clone()
    }
}

async fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let holding = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), holding).await.unwrap_or_else(|_| panic!("never: {what}"));
}

/// What a script prints, run with the real clients that `scripts/install-clients` provides. `None`, with a note, if those
/// are missing.
fn python(script: &str, arguments: &[&str]) -> Option<String> {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("clients/bin/python");
    if !path.exists() {
        let note = "skipped a test with real clients: run scripts/install-clients\n";
        assert!(std::env::var_os("PAWL_TEST_SERVERS").is_none(), "{note}");
        // Unlike `eprintln!`, this is shown when the test passes.
        std::io::stderr().write_all(note.as_bytes()).unwrap();
        return None;
    }
    let ran = Command::new(path).env_clear().args(["-c", script]).args(arguments).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    Some(String::from_utf8(ran.stdout).unwrap())
}
