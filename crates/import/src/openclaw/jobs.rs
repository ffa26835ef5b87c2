//! OpenClaw's cron jobs and its heartbeat.

use jiff::Timestamp;

use super::{
    agents::{self, Agent},
    channels::{Account, place},
    database,
};
use crate::{
    Result, cron, files, formats,
    found::{Found, join},
    memories::says_something,
    node::{Document, Node},
    section::{OFF, Section, To},
};

pub struct Jobs<'a> {
    pub config: &'a Document,
    pub accounts: &'a [Account],
    pub agents: &'a [Agent<'a>],
}

impl Jobs<'_> {
    pub fn heartbeat(&self, section: &mut Section) -> Result {
        let agent = &self.agents[0];
        let at =
            |key| agent.node.at("heartbeat").at(key).or(self.config.at("agents.defaults.heartbeat").at(key));
        let list = files::prose(&files::find(&agent.workspace, "HEARTBEAT.md"))?;
        let list = join([at("prompt").text()?.unwrap_or_default(), list]);
        let every = at("every").text()?.unwrap_or("30m".into());
        if !says_something(&list) {
            return Ok(());
        } else if !every.contains(|c| ('1'..='9').contains(&c)) {
            return Err(OFF.into());
        }
        section.set("every", if every.parse::<u32>().is_ok() { every + "m" } else { every });
        self.hours(section, &at("activeHours"))?;
        section.deliver = Some(match &*at("target").word()? {
            "none" => To::Session,
            service => self.to(section, service, &at("accountId"), &at("to"), None)?,
        });
        section.checklist = Some(list);
        Ok(())
    }

    fn hours(&self, section: &mut Section, hours: &Node) -> Result {
        if hours.is_set() {
            section.set(
                "active_hours",
                format!("{}-{}", hours.at("start").needed()?, hours.at("end").needed()?),
            );
            let zone = match &*hours.at("timezone").word()? {
                "local" => None,
                "" | "user" => self.config.at("agents.defaults.userTimezone").text()?,
                _ => hours.at("timezone").text()?,
            };
            section.set("tz", zone);
        }
        Ok(())
    }

    pub fn read(&self, found: &mut Found) -> Result {
        let path = database(found);
        let query = "SELECT job_id, job_json FROM cron_jobs ORDER BY sort_order, job_id";
        let rows = files::rows(&path, "cron_jobs", query)?;
        let query = "SELECT job_id, content FROM cron_job_scratch WHERE content IS NOT NULL";
        let scratches = files::rows(&path, "cron_job_scratch", query)?;
        found.name("schedules", "heartbeat");
        for row in &rows {
            let scratch =
                scratches.iter().find(|scratch| scratch[0] == row[0]).map_or("", |scratch| &scratch[1]);
            found.part(&format!("the job {}", row[0]), &mut |found| {
                self.job(found, &Document::new(&path, formats::json(&row[1], &path)?).root(), scratch.trim());
                Ok(())
            });
        }
        // The database has taken over the file's jobs, if it has any.
        if rows.is_empty() {
            let usual = files::find(&found.folder, "cron/jobs.json");
            let file = Document::json(
                &self.config.at("cron.store").text()?.map_or(usual, |path| found.path(&path)),
            )?;
            file.at("jobs").items()?.iter().for_each(|job| self.job(found, job, ""));
        }
        Ok(())
    }

    fn job(&self, found: &mut Found, job: &Node, scratch: &str) {
        // Newer releases keep the heartbeat as a job, with its list in the scratch.
        let is_heartbeat =
            job.at("payload.skipIfScratchEmpty").raw() == true && job.at("schedule.everyMs").is_set();
        let name = found.name("schedules", &job.at("name").or(job.at("id")).word().unwrap_or_default());
        let path: &[&str] = if is_heartbeat { &["heartbeat"] } else { &["schedules", &name] };
        found.section(path, &mut |section, _| {
            if job.at("enabled").is_off()? || self.config.at("cron.enabled").is_off()? {
                return Err(OFF.into());
            }
            let (payload, times) = (job.at("payload"), job.at("schedule"));
            let prompt =
                payload.at("message").or(payload.at("text")).text()?.filter(|_| !job.at("trigger").is_set());
            if is_heartbeat {
                let list = Some(scratch.to_owned()).filter(|list| says_something(list));
                section.checklist = Some(list.ok_or("it lists nothing to do")?);
                section.set("every", every(&times)?);
                self.hours(section, &job.at("activeHours"))?;
            } else if job.at("activeHours").is_set() {
                return Err(
                    "it keeps to certain hours; write those as cron fields with `pawl cron add`".into()
                );
            } else {
                let prompt =
                    prompt.ok_or("it runs a command or a script, and pawl's schedules run a prompt")?;
                timing(section, &times)?;
                section.set("prompt", join([prompt, scratch.into()]));
            }
            if let Some(agent) =
                agents::named(self.agents, &job.at("agentId"))?.filter(|name| *name != "default")
            {
                section.run_by(agent);
            }
            if payload.at("model").or(payload.at("toolsAllow")).is_set() {
                section.note("it has its agent's model and all of its tools, not a choice of its own");
            }
            // Older releases have these in the payload.
            let at = |key| job.at("delivery").at(key).or(payload.at(key));
            section.deliver = Some(match &*at("mode").word()? {
                "webhook" => To::Webhook(at("to").needed()?),
                mode if mode == "none" || at("deliver").is_off()? => To::Session,
                _ => self.to(
                    section,
                    &at("channel").word()?,
                    &at("accountId"),
                    &at("to"),
                    at("threadId").text()?,
                )?,
            });
            Ok(())
        });
    }

    fn to(
        &self,
        section: &mut Section,
        service: &str,
        id: &Node,
        to: &Node,
        thread: Option<String>,
    ) -> Result<To> {
        if ["", "last", "owner"].contains(&service) {
            return Ok(To::Owner);
        }
        let id = id.word()?;
        let account =
            self.accounts.iter().find(|one| one.service == service && (id.is_empty() || one.id == id));
        let name = account.map_or(service, |account| &account.name).to_owned();
        let Some(to) = to.text()? else { return Ok(To::Chat(name, None)) };
        let Some((chat, within)) = place(service, &to).filter(|_| account.is_some()) else {
            section.note(format!("pawl can't reach {to} on {service}"));
            return Ok(To::Session);
        };
        Ok(To::Chat(name, Some(thread.or(within).map_or(chat.clone(), |thread| format!("{chat}/{thread}")))))
    }
}

fn every(times: &Node) -> Result<String> {
    let length = times.at("everyMs").number()?.ok_or_else(|| times.at("everyMs").must_be("set"))?;
    Ok(cron::interval((length + 999) / 1000))
}

fn timing(section: &mut Section, times: &Node) -> Result {
    let (at, zone) = match &*times.at("kind").word()? {
        "cron" => {
            (cron::without_seconds(&times.at("expr").needed()?, section)?.join(" "), times.at("tz").text()?)
        }
        "every" => {
            section.note("it counts from when pawl's daemon first sees it");
            (format!("every {}", every(times)?), None)
        }
        "at" => {
            let time = times.at("at").or(times.at("atMs")).needed()?;
            let counted = time.parse().ok().and_then(|time| Timestamp::from_millisecond(time).ok());
            (counted.map_or(time, |time| time.to_string()), Some("UTC".into()))
        }
        _ => return Err("an event starts it, and pawl's schedules go by the clock".into()),
    };
    section.set("at", at);
    section.set("tz", zone);
    Ok(())
}
