//! The cache of models: downloads them, converts their weights and finds them again.
//!
//! A model from the hub lives in `OWNER/REPO`, and the converted weights of a user's folder in
//! `.folders/HASH`. A user's folder is never written to.
//!
//! Invariant: the converted weights appear last and by a rename, so a folder that has them is
//! complete. Whoever writes to a folder holds its lock.

use std::{
    fs::{self, File, TryLockError},
    io::Write,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
    time::Duration,
};

use crate::{
    Downloads, LocalError, Options,
    files::{
        self, CONFIG, Files, GENERATION_CONFIG, SENTENCE_CONFIG, SHARD_INDEX, TEMPLATE, TOKENIZER,
        TOKENIZER_CONFIG,
    },
    hub::{Hub, Repo, Snapshot},
    machine,
    network::{self, Architecture},
};

const SNAPSHOT: &str = "snapshot.json";
/// The largest description of a model that is fetched without asking.
const MAX_DESCRIPTION: u64 = 4 << 20;

pub fn holds(repo: &Repo, options: &Options) -> bool {
    options.cache.join(repo.name()).join(network::WEIGHTS_FILE).exists()
}

pub async fn from_hub<C: Architecture>(
    repo: &Repo<'_>,
    options: &Options,
    downloads: &dyn Downloads,
) -> Result<Files<C>, LocalError> {
    let folder = options.cache.join(repo.name());
    let weights = folder.join(network::WEIGHTS_FILE);
    if !weights.exists() {
        let hub = Hub { repo, options };
        // Asking first leaves no folder behind for a name that doesn't exist.
        let latest = if folder.join(SNAPSHOT).exists() { None } else { Some(hub.snapshot().await?) };
        let lock = lock(&folder, downloads).await?;
        if !weights.exists() {
            let config: C = download(&hub, &pin(&folder, latest)?, &folder, downloads).await?;
            let (folder, weights) = (folder.clone(), weights.clone());
            blocking(move || {
                let _held = lock;
                let shards = shard_paths(&folder)?;
                network::convert(&config, &shards, &weights)?;
                shards.iter().try_for_each(|shard| fs::remove_file(shard).map_err(LocalError::io(shard)))
            })
            .await?;
        }
    }
    Ok(Files { config: C::read(&folder)?, folder, weights })
}

pub async fn from_folder<C: Architecture>(
    folder: &Path,
    options: &Options,
    downloads: &dyn Downloads,
) -> Result<Files<C>, LocalError> {
    let folder = folder.canonicalize().map_err(LocalError::io(folder))?;
    let config = C::read(&folder)?;
    let shards = shard_paths(&folder)?;
    let mut version = blake3::Hasher::new();
    for path in shards.iter().chain([&folder.join(CONFIG)]) {
        let file = fs::metadata(path).map_err(LocalError::io(path))?;
        version.update(format!("{} {} {};", file.len(), file.mtime(), file.mtime_nsec()).as_bytes());
    }
    let home =
        options.cache.join(".folders").join(&blake3::hash(folder.as_os_str().as_bytes()).to_hex()[..16]);
    let weights = home.join(format!("{}-{}", &version.finalize().to_hex()[..16], network::WEIGHTS_FILE));
    if !weights.exists() {
        let lock = lock(&home, downloads).await?;
        if !weights.exists() {
            remove_conversions(&home)?;
            check_room(&folder.to_string_lossy(), &config, &home, 0)?;
            let (config, weights) = (config.clone(), weights.clone());
            blocking(move || {
                let _held = lock;
                network::convert(&config, &shards, &weights)
            })
            .await?;
        }
    }
    Ok(Files { folder, config, weights })
}

/// Runs `work` off the async thread.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and drops this future next.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// The commit that the download into `folder` began with, so that its files never mix two.
fn pin(folder: &Path, latest: Option<Snapshot>) -> Result<Snapshot, LocalError> {
    let path = folder.join(SNAPSHOT);
    let Some(latest) = latest.filter(|_| !path.exists()) else { return files::read_json(&path) };
    let draft = path.with_extension("part");
    let write = || {
        let mut file = File::create(&draft)?;
        file.write_all(&serde_json::to_vec(&latest)?)?;
        file.sync_all()?;
        fs::rename(&draft, &path)
    };
    write().map_err(LocalError::io(&path))?;
    Ok(latest)
}

async fn download<C: Architecture>(
    hub: &Hub<'_>,
    snapshot: &Snapshot,
    folder: &Path,
    downloads: &dyn Downloads,
) -> Result<C, LocalError> {
    let model = hub.repo.name();
    let required = |name: &str| {
        snapshot.entry(name).ok_or_else(|| LocalError::Unsupported(format!("{model} has no {name}")))
    };
    let mut description = vec![required(CONFIG)?];
    description.extend(snapshot.entry(SHARD_INDEX));
    for entry in description {
        if entry.size > MAX_DESCRIPTION {
            return Err(LocalError::Unsupported(format!("the description of {model} is over 4 MB")));
        }
        hub.fetch(snapshot, entry, folder, &|_| ()).await?;
    }
    let config = C::read(folder)?;

    let mut entries = vec![required(TOKENIZER)?];
    entries.extend(
        [TOKENIZER_CONFIG, GENERATION_CONFIG, SENTENCE_CONFIG, TEMPLATE]
            .iter()
            .filter_map(|name| snapshot.entry(name)),
    );
    for shard in files::shards(folder)? {
        entries.push(required(&shard)?);
    }
    let total = entries.iter().map(|entry| entry.size).fold(0, u64::saturating_add);
    let mut done: u64 = entries.iter().map(|entry| entry.present(folder)).sum();
    check_room(model, &config, folder, total - done)?;
    if done < total && !downloads.consent(model, total - done).await {
        return Err(LocalError::Declined { model: model.into(), bytes: total - done });
    }
    for entry in entries {
        let others = done - entry.present(folder);
        hub.fetch(snapshot, entry, folder, &|bytes| downloads.progress(others + bytes, total)).await?;
        done = others + entry.size;
    }
    Ok(config)
}

fn check_room(
    model: &str,
    config: &impl Architecture,
    folder: &Path,
    to_fetch: u64,
) -> Result<(), LocalError> {
    let converted = config.parts().end() as u64;
    // Half as much again is for the KV cache and for everything else that runs.
    let (needed, present) = (converted + converted / 2, machine::memory());
    if needed > present {
        return Err(LocalError::Memory { model: model.into(), needed, present });
    }
    let (needed, free) = (to_fetch.saturating_add(converted), machine::free_disk(folder)?);
    if needed > free {
        return Err(LocalError::Disk { model: model.into(), folder: folder.into(), needed, free });
    }
    Ok(())
}

fn shard_paths(folder: &Path) -> Result<Vec<PathBuf>, LocalError> {
    Ok(files::shards(folder)?.iter().map(|name| folder.join(name)).collect())
}

/// Removes what was made from earlier contents of a user's folder.
fn remove_conversions(home: &Path) -> Result<(), LocalError> {
    for entry in fs::read_dir(home).map_err(LocalError::io(home))? {
        let path = entry.map_err(LocalError::io(home))?.path();
        if !path.ends_with("lock") {
            fs::remove_file(&path).map_err(LocalError::io(&path))?;
        }
    }
    Ok(())
}

/// Creates `folder` and takes its lock. Polls, because a blocked thread could not be cancelled.
async fn lock(folder: &Path, downloads: &dyn Downloads) -> Result<File, LocalError> {
    fs::create_dir_all(folder).map_err(LocalError::io(folder))?;
    let path = folder.join("lock");
    let file = File::create(&path).map_err(LocalError::io(&path))?;
    let mut told = false;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(LocalError::io(&path)(error)),
            Err(TryLockError::WouldBlock) => {}
        }
        if !std::mem::replace(&mut told, true) {
            downloads.notice("Waiting for another pawl that is preparing the same model.");
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
