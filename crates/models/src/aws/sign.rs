//! AWS Signature Version 4, for a POST to Bedrock.

use aws_lc_rs::{digest, hmac};
use jiff::Timestamp;
use pawl_core::text::hex;
use reqwest::Url;

use super::Credentials;
use crate::dialect::escaped;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";

/// The headers to add to the request.
pub fn headers(
    url: &Url,
    body: &[u8],
    credentials: &Credentials,
    region: &str,
    now: Timestamp,
) -> Vec<(&'static str, String)> {
    let time = now.strftime("%Y%m%dT%H%M%SZ").to_string();
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    let mut headers =
        vec![("host", format!("{}{port}", url.host_str().unwrap_or_default())), ("x-amz-date", time.clone())];
    headers.extend(credentials.token.clone().map(|token| ("x-amz-security-token", token)));

    // The path is escaped once more than it is in the URL.
    let path = url.path().split('/').map(escaped).collect::<Vec<_>>().join("/");
    let mut query: Vec<_> =
        url.query_pairs().map(|(name, value)| [escaped(&name), escaped(&value)]).collect();
    query.sort();
    let query = query.iter().map(|pair| pair.join("=")).collect::<Vec<_>>().join("&");
    let lines: String = headers.iter().map(|(name, value)| format!("{name}:{value}\n")).collect();
    let names = headers.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(";");
    let request = format!("POST\n{path}\n{query}\n{lines}\n{names}\n{}", sha256(body));

    let scope = [&now.strftime("%Y%m%d").to_string(), region, "bedrock", "aws4_request"];
    let text = format!("{ALGORITHM}\n{time}\n{}\n{}", scope.join("/"), sha256(request.as_bytes()));
    let secret = format!("AWS4{}", credentials.secret).into_bytes();
    let signature = scope.into_iter().chain([&*text]).fold(secret, |key, data| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), data.as_bytes()).as_ref().to_vec()
    });
    let (id, scope, signature) = (&credentials.id, scope.join("/"), hex(&signature));
    // The client sends the host itself.
    headers[0] = (
        "authorization",
        format!("{ALGORITHM} Credential={id}/{scope}, SignedHeaders={names}, Signature={signature}"),
    );
    headers
}

fn sha256(bytes: &[u8]) -> String {
    hex(digest::digest(&digest::SHA256, bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values are those of botocore 1.45.8 for the same requests.
    #[test]
    fn signatures_equal_botocores() {
        let cases = [
            (
                "https://bedrock-runtime.us-east-1.amazonaws.com/model/us.amazon.nova-pro-v1%3A0/converse-stream",
                None,
                "host;x-amz-date",
                "20d8b97bbb71f47063a2988928ab4bfd2a66a29d46bc7f2754115865c959efa7",
            ),
            (
                "http://localhost:8443/p/model/arn%3Aaws%3Abedrock%3Aus-east-1%3A1%3Aprofile%2Fa/converse-stream?b=2&a=x%20y",
                Some("made/up+token=".to_owned()),
                "host;x-amz-date;x-amz-security-token",
                "bff14aff43175ad22ea1c0909b6062fa9310298a3fb1e51e39c151b48a997757",
            ),
        ];
        for (url, token, names, signature) in cases {
            let credentials = Credentials {
                id: "AKIDEXAMPLE".into(),
                secret: "made-up-secret".into(),
                token,
                expires: None,
            };
            let now = "2015-08-30T12:36:00Z".parse().unwrap();
            let signed =
                headers(&url.parse().unwrap(), br#"{"messages":[]}"#, &credentials, "us-east-1", now);
            let scope = "AKIDEXAMPLE/20150830/us-east-1/bedrock/aws4_request";
            assert_eq!(
                signed[0].1,
                format!("{ALGORITHM} Credential={scope}, SignedHeaders={names}, Signature={signature}")
            );
        }
    }
}
