//! `pawl doctor`.

use std::process::ExitCode;

use pawl_agent::{
    Error,
    internal::{Area, Finding, Grade},
};

use crate::{
    args::{Format, ListFormat, SettingFlags},
    output,
};

const MARGIN: usize = 20;

pub async fn run(settings: SettingFlags, format: Format) -> Result<ExitCode, Error> {
    let (mut findings, mut printed) = (Vec::new(), Ok(()));
    let mut tell = |finding: Finding| {
        // A model or a server may take long, so each line comes as soon as it is known.
        if format.output == ListFormat::Text && printed.is_ok() {
            printed = output::line(&lines(&finding));
        }
        findings.push(finding);
    };
    crate::builder().flags(settings.flags()).examine(&mut tell).await;
    printed?;
    let count = |grade| findings.iter().filter(|finding| finding.status == grade).count();
    match format.output {
        ListFormat::Json => output::json(&findings)?,
        ListFormat::Text => {
            output::line(&format!("\nfailures {}, warnings {}", count(Grade::Fail), count(Grade::Warn)))?
        }
    }
    Ok(if count(Grade::Fail) == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn lines(Finding { check, status, message, mend }: &Finding) -> String {
    let status = match status {
        Grade::Ok => "ok",
        Grade::Warn => "warn",
        Grade::Fail => "FAIL",
        Grade::Skipped => "skipped",
    };
    let check = match check {
        Area::Settings => "settings",
        Area::Model => "model",
        Area::Sandbox => "sandbox",
        Area::Journal => "journal",
        Area::Extensions => "extensions",
    };
    let mend = mend.as_ref().map(|mend| format!("\nto mend: {mend}")).unwrap_or_default();
    let body = format!("{}{mend}", message.trim_end()).replace('\n', &format!("\n{:MARGIN$}", ""));
    format!("{:MARGIN$}{body}", format!("{status:8}{check}"))
}
