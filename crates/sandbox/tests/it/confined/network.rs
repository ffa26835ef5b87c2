//! The proxy and the loopback. A remote host is an address reserved for examples, behind a server of
//! the test's that stands in for the user's own proxy, so nothing is looked up or leaves the machine.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use pawl_core::commands::{Blocked, Blocker, Commands, Hosts, Job, JobState, Jobs};

use super::{ALL, BOTH, FULL, MOUNTS, Site};
use crate::bench::seen;

super::on_kernels![
    only_allowed_hosts_are_reached: ALL,
    a_wildcard_allows_no_local_address: BOTH,
    a_new_host_is_one_question: BOTH,
    a_refused_host_fails_the_connection: BOTH,
    an_answer_outlasts_the_wait: &[FULL],
    a_background_job_asks_nobody: &[FULL],
    the_users_proxy_is_the_one_in_upper_case: &[FULL],
    the_proxy_turns_bad_requests_away: BOTH,
    a_server_is_reached_by_its_session_and_the_user_only: MOUNTS,
    the_user_reaches_a_server: BOTH,
    a_port_that_the_user_has_is_reported: &[FULL],
];

const REMOTE: &str = "192.0.2.1";

/// Answers each request with its body, or `hello`, and opens each tunnel to itself.
pub struct Server {
    pub address: SocketAddr,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap(), requests: Arc::default() };
        let requests = server.requests.clone();
        thread::spawn(move || listener.incoming().for_each(|client| answer(&client.unwrap(), &requests)));
        server
    }

    fn as_users_proxy(site: &mut Site) -> Self {
        let server = Self::start();
        site.set("ALL_PROXY", format!("http://{}", server.address));
        server
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn answer(mut client: &TcpStream, requests: &Mutex<Vec<String>>) {
    let mut source = BufReader::new(client);
    let head: Vec<_> =
        (&mut source).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    assert!(!head.concat().to_lowercase().contains("proxy-authorization"), "{head:?}");
    requests.lock().unwrap().push(head[0].replace(" HTTP/1.1", ""));
    if head[0].starts_with("CONNECT") {
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        return answer(client, requests);
    }
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
    let mut body = String::from(if length.is_some() { "" } else { "hello" });
    source.take(length.unwrap_or(0)).read_to_string(&mut body).unwrap();
    write!(client, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
}

fn blocked(host: &str, port: u16, cause: Blocker) -> Vec<Blocked> {
    vec![Blocked { host: host.into(), port, cause }]
}

fn answered(job: &Job, change: impl FnOnce(&mut Hosts)) -> Job {
    let mut job = job.clone();
    change(&mut job.sandbox.as_mut().unwrap().hosts);
    job
}

async fn only_allowed_hosts_are_reached(mut site: Site) {
    let (allowed, other) = (Server::start(), Server::start());
    site.hosts.allowed = vec![allowed.address.to_string()];
    let curl = format!("curl -sS --noproxy '' http://{}", allowed.address);
    assert_eq!(
        site.ok(&format!("{curl}/plain; {curl}/tunnel -p; {curl}/post -d body")).await,
        "hellohellobody"
    );
    assert_eq!(allowed.requests(), ["GET /plain", "GET /tunnel", "POST /post"]);

    for flags in ["-f", "-p"] {
        let (state, _, findings) =
            site.run(&format!("curl {flags} --noproxy '' http://{}/", other.address)).await;
        assert_ne!(state, JobState::Exited(0));
        assert_eq!(findings.blocked, blocked("127.0.0.1", other.address.port(), Blocker::Address));
    }
    assert!(other.requests().is_empty());
}

async fn a_wildcard_allows_no_local_address(mut site: Site) {
    let server = Server::start();
    site.hosts = Hosts { allowed: vec!["*".into()], ask: true, ..Hosts::default() };
    for host in ["127.0.0.1", "localhost"] {
        let (_, output, findings) =
            site.run(&format!("curl -sS --noproxy '' http://{host}:{}/", server.address.port())).await;
        assert!(output.contains("its address is local or private"), "{output}");
        assert_eq!(findings.blocked, blocked(host, server.address.port(), Blocker::Address));
    }
    assert!(server.requests().is_empty());
}

async fn a_new_host_is_one_question(mut site: Site) {
    let proxy = Server::as_users_proxy(&mut site);
    site.hosts.ask = true;
    let curl = format!("curl -sS http://{REMOTE}/");
    let job = site.job(&format!("echo once >> log; {curl} & {curl} & wait; {curl} -p")).await;
    for _ in 0..2 {
        let held = site.report(&job).await;
        assert_eq!((held.state, held.findings.unwrap().wants_host), (JobState::Running, Some(REMOTE.into())));
    }
    assert!(proxy.requests().is_empty());

    let report = site.report(&answered(&job, |hosts| hosts.allowed.push(REMOTE.into()))).await;
    assert_eq!(report.findings, Some(Default::default()));
    assert_eq!((seen(report), site.text("log")), ((JobState::Exited(0), "hello".repeat(3)), "once\n".into()));
    let plain = format!("GET http://{REMOTE}/");
    assert_eq!(proxy.requests(), [&plain, &plain, &format!("CONNECT {REMOTE}:80"), "GET /"]);
}

async fn a_refused_host_fails_the_connection(mut site: Site) {
    let proxy = Server::as_users_proxy(&mut site);
    site.hosts.ask = true;
    let job = site.job(&format!("curl -sSf http://{REMOTE}:8080/")).await;
    assert_eq!(site.report(&job).await.findings.unwrap().wants_host, Some(format!("{REMOTE}:8080")));
    let report = site.report(&answered(&job, |hosts| hosts.refused.push(REMOTE.into()))).await;
    assert_eq!(report.state, JobState::Exited(22));
    assert_eq!(report.findings.unwrap().blocked, blocked(REMOTE, 8080, Blocker::Refused));
    assert!(proxy.requests().is_empty());
}

/// The run waits for a person, so it lets go of its supervisor.
async fn an_answer_outlasts_the_wait(mut site: Site) {
    let _proxy = Server::as_users_proxy(&mut site);
    site.hosts.ask = true;
    let job = site.job(&format!("curl -sS http://{REMOTE}/")).await;
    assert_eq!(site.report(&job).await.state, JobState::Running);
    site.release().await;
    let report = site.report(&answered(&job, |hosts| hosts.allowed.push(REMOTE.into()))).await;
    assert_eq!(seen(report), (JobState::Exited(0), "hello".into()));
}

async fn a_background_job_asks_nobody(mut site: Site) {
    let _proxy = Server::as_users_proxy(&mut site);
    site.hosts.ask = true;
    let job = Job { background: true, ..site.job(&format!("curl -sSf http://{REMOTE}/")).await };
    site.report(&job).await;
    let report = site.commands().watch(&site.session, job.number, Duration::from_secs(60)).await.unwrap();
    assert_eq!(report.unwrap().findings.unwrap().blocked, blocked(REMOTE, 80, Blocker::NoAnswer));
}

async fn the_users_proxy_is_the_one_in_upper_case(mut site: Site) {
    let [all, lower, upper] = [Server::as_users_proxy(&mut site), Server::start(), Server::start()];
    site.set("http_proxy", format!("http://{}", lower.address));
    site.set("HTTP_PROXY", format!("http://{}", upper.address));
    site.hosts.allowed = vec![REMOTE.into()];
    assert_eq!(site.ok(&format!("curl -sS http://{REMOTE}/")).await, "hello");
    assert_eq!([all, lower, upper].map(|proxy| proxy.requests().len()), [0, 0, 1]);
}

async fn the_proxy_turns_bad_requests_away(mut site: Site) {
    let server = Server::start();
    let (address, port) = (server.address, server.address.port());
    site.hosts.allowed = vec![address.to_string()];
    for (request, status) in [
        (format!("GET http://{address}/ HTTP/1.1"), "407"),
        (format!("CONNECT 2130706433:{port} HTTP/1.1"), "400"),
        (format!("GET http://user@{address}/ HTTP/1.1"), "400"),
        (
            format!(r"POST http://{address}/ HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked"),
            "400",
        ),
        ("nonsense".into(), "400"),
    ] {
        let send = format!(
            r"exec 3<> /dev/tcp/127.0.0.1/${{HTTP_PROXY##*:}}; printf '{request}\r\n\r\n' >&3; cat <&3"
        );
        assert_eq!(site.ok(&send).await.split(' ').nth(1), Some(status), "{request}");
    }
    assert!(server.requests().is_empty());
}

/// Starts a server for the workspace on `port`, and waits until it listens.
async fn serve(site: &Site, port: u16) -> (Job, u16) {
    let script = format!(
        "from http.server import *\nserver = HTTPServer(('127.0.0.1', {port}), SimpleHTTPRequestHandler)\n\
         open('ready', 'w').write(str(server.server_port))\nserver.serve_forever()"
    );
    site.put("serve.py", &script);
    site.put("page", "hello");
    site.user("rm -f ready; mkfifo ready");
    let job = Job { background: true, ..site.job("python3 serve.py").await };
    site.report(&job).await;
    (job, site.ok("cat ready").await.parse().unwrap())
}

/// A server on a port that the host has free. Another test may take the port first.
async fn serve_to_user(site: &Site) -> (Job, u16) {
    loop {
        let (job, port) = serve(site, 0).await;
        if site.report(&job).await.findings.unwrap().taken_ports.is_empty() {
            return (job, port);
        }
    }
}

async fn a_server_is_reached_by_its_session_and_the_user_only(mut site: Site) {
    let (_, port) = serve_to_user(&site).await;
    let curl = format!("curl -sSf http://localhost:{port}/page");
    site.release().await;
    assert_eq!(site.ok(&curl).await, "hello");
    site.read_only = true;
    assert_eq!(site.ok(&curl).await, "hello");

    let first = std::mem::replace(&mut site.session, "s2".parse().unwrap());
    site.refused(&[&curl]).await;
    site.commands().forget(&first).await.unwrap();
}

async fn the_user_reaches_a_server(site: Site) {
    let (job, port) = serve_to_user(&site).await;
    site.release().await;
    assert_eq!(site.user(&format!("curl -sSf http://localhost:{port}/page")), "hello");
    site.commands().end(&site.session, Jobs::Number(job.number)).await.unwrap();
    site.ok("true").await;
    TcpListener::bind(("127.0.0.1", port)).unwrap();
}

async fn a_port_that_the_user_has_is_reported(site: Site) {
    let own = Server::start();
    let (job, port) = serve(&site, own.address.port()).await;
    assert_eq!(site.report(&job).await.findings.unwrap().taken_ports, [port]);
}
