//! A daemon, its size, and a client of its gateway.

use std::{
    fs,
    io::{self, BufRead},
    process::{Child, Stdio},
    time::Duration,
};

use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::sleep,
};

use crate::harness::{self, TestPawl};

const LIMITS: &str = "[gateway]\nmax_runs = 1000\nmax_requests = 10000\nmax_queued = 100000\nrequests_per_minute = 100000000\n";

pub struct Daemon {
    pub pawl: TestPawl,
    child: Option<Child>,
    pub client: Client,
}

#[derive(Clone)]
pub struct Client {
    pub port: u16,
    key: String,
}

impl Daemon {
    pub fn new(model: u16, settings: &str) -> Self {
        let pawl = TestPawl::bare();
        pawl.settings(&format!("[model]\nid = 'openai-compatible/m'\nbase_url = 'http://127.0.0.1:{model}/v1'\n{LIMITS}{settings}"));
        let key = pawl.run(&["keys", "create", "owner", "--role", "admin"]).exits(0).stdout.trim().into();
        let mut daemon = Self { pawl, child: None, client: Client { port: 0, key } };
        daemon.start();
        daemon
    }

    pub fn start(&mut self) {
        let mut child =
            self.pawl.command(&["serve", "--bind", "127.0.0.1:0"]).stderr(Stdio::null()).spawn().unwrap();
        let line = io::BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        (self.client.port, self.child) = (line.rsplit(':').next().unwrap().parse().unwrap(), Some(child));
    }

    pub fn kill(&mut self) {
        self.child.take().into_iter().for_each(harness::kill);
    }

    pub fn folder(&self) -> String {
        format!("/proc/{}", self.child.as_ref().unwrap().id())
    }

    pub fn megabytes(&self, field: &str) -> f64 {
        number_in(&format!("{}/status", self.folder()), field) as f64 / 1024.0
    }

    /// The median of five seconds, as it maps its code in for a moment in every ten.
    pub async fn settled(&self) -> f64 {
        self.client.ask("GET", "/api/health", &Value::Null).await.unwrap();
        sleep(Duration::from_secs(2)).await;
        self.sizes(50).await[25]
    }

    /// Its size each tenth of a second, the smallest first.
    pub async fn sizes(&self, count: usize) -> Vec<f64> {
        let mut sizes = Vec::new();
        for _ in 0..count {
            sleep(Duration::from_millis(100)).await;
            sizes.push(self.megabytes("VmRSS"));
        }
        sizes.sort_by(f64::total_cmp);
        sizes
    }

    /// How often any of its threads has gone to sleep.
    pub fn wakes(&self) -> u64 {
        let threads = fs::read_dir(format!("{}/task", self.folder())).unwrap();
        threads
            .map(|thread| {
                number_in(&format!("{}/status", thread.unwrap().path().display()), "voluntary_ctxt_switches")
            })
            .sum()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Of all threads of the process that has this folder, in user and system mode.
pub fn processor_time(folder: &str) -> Duration {
    let stat = fs::read_to_string(format!("{folder}/stat")).unwrap();
    let times = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
    let ticks: u32 = times.map(|ticks| ticks.parse::<u32>().unwrap()).sum();
    Duration::from_secs(1) * ticks / rustix::param::clock_ticks_per_second() as u32
}

fn number_in(file: &str, field: &str) -> u64 {
    let status = fs::read_to_string(file).unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}

impl Client {
    /// Gives the body.
    pub async fn ask(&self, method: &str, path: &str, body: &Value) -> io::Result<String> {
        let (mut stream, mut answer, body) =
            (TcpStream::connect(("127.0.0.1", self.port)).await?, String::new(), body.to_string());
        let head = format!(
            "{method} {path} HTTP/1.0\r\nhost: localhost\r\nauthorization: Bearer {}\r\ncontent-length: {}",
            self.key,
            body.len()
        );
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await?;
        stream.read_to_string(&mut answer).await?;
        Ok(answer.split_once("\r\n\r\n").unwrap_or_default().1.into())
    }

    /// `None` if the daemon is gone.
    pub async fn chat(&self, body: Value) -> Option<Value> {
        serde_json::from_str(&self.ask("POST", "/api/chat", &body).await.ok()?).ok()
    }
}
