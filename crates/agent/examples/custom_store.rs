//! A journal of one's own: a file with a line for each append, for one process at a time.
//!
//! `custom_store "TEXT"` goes on with one conversation, which outlasts the process.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, Weak},
};

use pawl_agent::{Error, Pawl, SessionId, Task, journal::*};

struct Lines {
    folder: PathBuf,
    state: Mutex<State>,
}

struct State {
    file: File,
    streams: BTreeMap<SessionId, Vec<Record>>,
    summaries: BTreeMap<SessionId, SessionSummary>,
    leases: BTreeMap<SessionId, Weak<()>>,
}

struct Held(#[expect(dead_code, reason = "the lease lasts as long as this")] Arc<()>);

impl Lease for Held {}

impl Lines {
    fn open(folder: &Path) -> Result<Self, StoreError> {
        fs::create_dir_all(folder)?;
        let (mut file, mut text) =
            (File::options().read(true).append(true).create(true).open(folder.join("events"))?, Vec::new());
        file.try_lock().map_err(io::Error::from)?;
        file.read_to_end(&mut text)?;
        // A crash may have left half a line, which nobody was told of.
        text.truncate(text.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1));
        file.set_len(text.len() as u64)?;
        let (streams, summaries, leases) = Default::default();
        let mut state = State { file, streams, summaries, leases };
        for line in serde_json::Deserializer::from_slice(&text).into_iter::<Vec<Record>>() {
            state.add(line.map_err(io::Error::from)?);
        }
        Ok(Self { folder: folder.into(), state: Mutex::new(state) })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }
}

impl State {
    fn add(&mut self, records: Vec<Record>) {
        for record in records {
            let summary = SessionSummary::after(self.summaries.remove(&record.session), &record);
            self.summaries.insert(record.session.clone(), summary);
            self.streams.entry(record.session.clone()).or_default().push(record);
        }
    }

    fn is_held(&self, session: &SessionId) -> bool {
        self.leases.get(session).is_some_and(|lease| lease.strong_count() > 0)
    }
}

impl Journal for Lines {
    fn append<'a>(&'a self, records: &'a [Record], durability: Durability) -> Stored<'a, ()> {
        Box::pin(async move {
            let mut state = self.state();
            let State { file, streams, .. } = &mut *state;
            let records = numbered(records, |stream| streams.get(stream).map_or(0, Vec::len) as u64)?;
            let (line, end) =
                (serde_json::to_string(&records).map_err(io::Error::from)?, file.metadata()?.len());
            let written = writeln!(file, "{line}")
                .and_then(|()| if durability == Durability::Synced { file.sync_data() } else { Ok(()) });
            written.or_else(|error| file.set_len(end).and(Err(error)))?;
            state.add(records);
            Ok(())
        })
    }

    fn read<'a>(&'a self, session: &'a SessionId, after: u64, limit: usize) -> Stored<'a, Vec<Record>> {
        Box::pin(async move {
            Ok(self
                .state()
                .streams
                .get(session)
                .into_iter()
                .flatten()
                .skip(after as usize)
                .take(limit)
                .cloned()
                .collect())
        })
    }

    fn lease<'a>(&'a self, session: &'a SessionId) -> Stored<'a, Box<dyn Lease>> {
        Box::pin(async {
            let (mut state, held) = (self.state(), Arc::new(()));
            if state.is_held(session) {
                return Err(StoreError::Busy(session.clone()));
            }
            state.leases.insert(session.clone(), Arc::downgrade(&held));
            Ok(Box::new(Held(held)) as Box<dyn Lease>)
        })
    }

    fn sessions<'a>(&'a self, filter: &'a SessionFilter) -> Stored<'a, Vec<SessionSummary>> {
        Box::pin(async {
            let state = self.state();
            Ok(filter.select(state.summaries.values().cloned(), |session| state.is_held(session)))
        })
    }

    fn delete<'a>(&'a self, _: &'a SessionId) -> Stored<'a, ()> {
        Box::pin(async { Err(StoreError::Failed("this journal keeps everything".into())) })
    }
}

impl Blobs for Lines {
    fn put<'a>(&'a self, session: &'a SessionId, mut content: Content) -> Stored<'a, BlobId> {
        Box::pin(async move {
            let mut bytes = Vec::new();
            content.read_to_end(&mut bytes)?;
            let (id, draft) = (BlobId::of(&bytes), self.folder.join("draft"));
            let _turn = self.state();
            File::create(&draft)
                .and_then(|mut file| file.write_all(&bytes).and_then(|()| file.sync_data()))?;
            fs::rename(draft, self.folder.join(id.as_str()))?;
            File::create(self.folder.join(format!("{session} {id}")))?;
            Ok(File::open(&self.folder)?.sync_all().map(|()| id)?)
        })
    }

    fn open<'a>(&'a self, id: &'a BlobId) -> Stored<'a, Content> {
        Box::pin(async { Ok(Box::new(File::open(self.folder.join(id.as_str()))?) as Content) })
    }

    fn find<'a>(&'a self, session: &'a SessionId, prefix: &'a str) -> Stored<'a, Option<BlobId>> {
        Box::pin(async move {
            let mut names = fs::read_dir(&self.folder)?
                .flatten()
                .filter_map(|entry| entry.file_name().into_string().ok());
            Ok(names
                .find(|name| name.starts_with(&format!("{session} {prefix}")))
                .and_then(|name| name.split_once(' ')?.1.parse().ok()))
        })
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    pawl_agent::supervise_if_asked();
    let pawl =
        Pawl::builder().home("home").journal(Arc::new(Lines::open("home/lines".as_ref())?)).build().await?;
    let text = std::env::args().nth(1).ok_or_else(|| Error::usage("give a message"))?;
    for session in pawl.interrupted_sessions().await? {
        println!("{}", pawl.resume(&session).await?.finish().await?.answer()?);
    }
    println!("{}", pawl.run(Task::new(text).session("diary".parse()?)).await?.answer()?);
    Ok(())
}
