//! Finds the way to an allowed host: straight to a checked address, or through the user's own proxy.

use std::{
    io,
    net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs},
    time::Duration,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use pawl_core::{
    address::{Reach, reach},
    commands::Hosts,
};
use percent_encoding::percent_decode_str;

use super::{
    http::{Failure, Request},
    target::Target,
};

/// How long each address of a host is tried.
const PATIENCE: Duration = Duration::from_secs(10);

/// The user's proxy settings. An error names a variable that can't be used.
pub struct Upstream {
    https: Option<Result<Via, String>>,
    http: Option<Result<Via, String>>,
    bypass: String,
}

pub struct Via {
    proxy: Target,
    /// A header line, or nothing.
    pub login: String,
}

pub struct Route<'a> {
    addresses: Vec<SocketAddr>,
    pub via: Option<&'a Via>,
}

impl Upstream {
    pub fn new<'a>(variable: impl Fn(&str) -> Option<&'a str>) -> Self {
        let either = |name: &str| variable(name).or_else(|| variable(&name.to_lowercase()));
        let via = |name: &str| {
            let unusable =
                || format!("the user's {name} is not of the form http://[user:password@]host:port");
            either(name).or_else(|| either("ALL_PROXY")).map(|url| Via::parse(url).ok_or_else(unusable))
        };
        Self {
            https: via("HTTPS_PROXY"),
            http: via("HTTP_PROXY"),
            bypass: either("NO_PROXY").unwrap_or("").into(),
        }
    }

    /// `None` where the host has no address that `hosts` lets it have.
    pub(super) fn route(&self, request: &Request, hosts: &Hosts) -> Result<Option<Route<'_>>, Failure> {
        let target = &request.target;
        let via = if request.is_tunnel() { &self.https } else { &self.http };
        let bypassed = target.is_local() || self.bypass.split([',', ' ']).any(|entry| covers(entry, target));
        let via = via.as_ref().filter(|_| !bypassed).map(Result::as_ref).transpose();
        let via = via.map_err(|text| Failure::new(502, text))?;
        let found = match resolve(target) {
            // Behind a proxy, names often resolve only there.
            Err(_) if via.is_some() => Vec::new(),
            found => found?,
        };
        let (mut addresses, barred): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|address| target.may_be_at(address.ip(), hosts));
        if !barred.is_empty() && (addresses.is_empty() || via.is_some()) {
            return Ok(None);
        }
        let via = via.filter(|_| addresses.iter().all(|address| reach(address.ip()) != Reach::Local));
        if let Some(via) = via {
            addresses = resolve(&via.proxy)?;
        }
        Ok(Some(Route { addresses, via }))
    }
}

impl Via {
    fn parse(url: &str) -> Option<Self> {
        let rest = url.strip_prefix("http://").unwrap_or(url).trim_end_matches('/');
        let (login, authority) = match rest.rsplit_once('@').filter(|_| !rest.contains("://")) {
            Some((login, rest)) => (
                format!(
                    "Proxy-Authorization: Basic {}\r\n",
                    STANDARD.encode(Vec::from_iter(percent_decode_str(login)))
                ),
                rest,
            ),
            None => (String::new(), rest),
        };
        Some(Self { proxy: Target::parse(authority, Some(80))?, login })
    }
}

impl Route<'_> {
    pub fn connect(&self, target: &Target) -> Result<TcpStream, Failure> {
        let mut last = io::Error::from(io::ErrorKind::HostUnreachable);
        for address in &self.addresses {
            match TcpStream::connect_timeout(address, PATIENCE) {
                Ok(stream) => return Ok(stream),
                Err(error) => last = error,
            }
        }
        let whom = self.via.map_or_else(|| target.authority(), |_| "the user's proxy".into());
        Err(Failure::new(502, format!("can't connect to {whom}: {last}")))
    }
}

fn resolve(target: &Target) -> Result<Vec<SocketAddr>, Failure> {
    let found = (target.host.as_str(), target.port).to_socket_addrs();
    let mut found: Vec<_> =
        found.map_err(|error| Failure::new(502, format!("{}: {error}", target.host)))?.collect();
    // Addresses are tried in turn, and a route that drops packets is most often IPv6.
    found.sort_by_key(SocketAddr::is_ipv6);
    Ok(found)
}

/// Whether an entry of `NO_PROXY` means the target.
fn covers(entry: &str, target: &Target) -> bool {
    let entry = entry.to_ascii_lowercase();
    if let Some((network, length)) = entry.split_once('/') {
        let shared = match (network.parse(), target.host.parse()) {
            (Ok(IpAddr::V4(a)), Ok(IpAddr::V4(b))) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
            (Ok(IpAddr::V6(a)), Ok(IpAddr::V6(b))) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
            _ => return false,
        };
        return length.parse().is_ok_and(|length: u32| shared >= length);
    }
    let name =
        entry.strip_suffix(&format!(":{}", target.port)).unwrap_or(&entry).trim_start_matches(['*', '.']);
    entry == "*" || target.host == name || target.host.ends_with(&format!(".{name}"))
}
