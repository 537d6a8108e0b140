//! Records in a redb file. A commit is on the disk when it returns.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use redb::{Database, Error, ReadableDatabase, ReadableTableMetadata, TableDefinition};
use restitch_core::{ErrorCode, Record};

use crate::lock::try_hold;
use crate::space::Space;

const RECORDS: TableDefinition<&str, &[u8]> = TableDefinition::new("restitch");
/// Records are read once, at the start, so redb's default of 1 GiB would be wasted on a phone.
const CACHE_BYTES: usize = 4 << 20;

/// A device and an inode, which every path to one file shares.
#[cfg(unix)]
pub(crate) type FileId = (u64, u64);
#[cfg(not(unix))]
pub(crate) type FileId = PathBuf;

pub(crate) struct File {
    path: PathBuf,
    /// redb refuses all work after an I/O error until it is opened again, so a failure clears this.
    database: Option<Database>,
    /// Carries the lock. redb gets a copy, since a descriptor of its own would be locked out.
    handle: fs::File,
    space: Space,
}

impl File {
    /// Creates the file if need be, and leaves its content alone.
    pub fn find(path: &Path) -> Result<Self, restitch_core::Error> {
        let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
        let open = |()| fs::File::options().read(true).write(true).create(true).truncate(false).open(path);
        let handle = folder.and_then(open).map_err(|cause| typed(path, &cause.into()))?;
        Ok(Self { path: path.to_owned(), database: None, handle, space: Space::default() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    #[cfg(not(unix))]
    pub fn id(&self) -> Result<FileId, restitch_core::Error> {
        self.path.canonicalize().map_err(|cause| typed(&self.path, &cause.into()))
    }

    #[cfg(unix)]
    pub fn id(&self) -> Result<FileId, restitch_core::Error> {
        use std::os::unix::fs::MetadataExt;

        let metadata = self.handle.metadata().map_err(|cause| typed(&self.path, &cause.into()))?;
        Ok((metadata.dev(), metadata.ino()))
    }

    /// Locks the file and opens the database in it.
    pub fn claim(&mut self) -> Result<(), restitch_core::Error> {
        if !try_hold(&self.handle).map_err(|cause| typed(&self.path, &cause.into()))? {
            return Err(typed(&self.path, &Error::DatabaseAlreadyOpen));
        }
        // The empty commit makes the table, and shows at once whether the file can be written.
        self.write(&[], &[])?;
        let stats =
            self.with_database(|database| Ok(database.begin_read()?.open_table(RECORDS)?.stats()?))?;
        self.space = Space::new(stats.stored_bytes());
        Ok(())
    }

    pub fn load(&mut self, prefix: &str) -> Result<Vec<Record>, restitch_core::Error> {
        let mut records = Vec::new();
        self.read(prefix, |key, value| records.push((key.to_owned(), value.to_vec())))?;
        Ok(records)
    }

    /// Changes when any record under the prefix does.
    pub fn digest(&mut self, prefix: &str) -> Result<u64, restitch_core::Error> {
        let mut hasher = DefaultHasher::new();
        self.read(prefix, |key, value| (key, value).hash(&mut hasher))?;
        Ok(hasher.finish())
    }

    pub fn commit(&mut self, puts: &[Record], deletes: &[String]) -> Result<(), restitch_core::Error> {
        let (added, removed) = self.write(puts, deletes)?;
        self.space.note_commit(added, removed);
        self.compact_if(Space::is_wasteful_in_use);
        Ok(())
    }

    /// Call before a long rest.
    pub fn shrink(&mut self) {
        self.compact_if(Space::is_wasteful_at_rest);
    }

    fn read(&mut self, prefix: &str, mut visit: impl FnMut(&str, &[u8])) -> Result<(), restitch_core::Error> {
        self.with_database(|database| {
            for row in database.begin_read()?.open_table(RECORDS)?.range(prefix..)? {
                let (key, value) = row?;
                if !key.value().starts_with(prefix) {
                    break;
                }
                visit(key.value(), value.value());
            }
            Ok(())
        })
    }

    /// Returns how many bytes of records it has added and removed.
    fn write(&mut self, puts: &[Record], deletes: &[String]) -> Result<(u64, u64), restitch_core::Error> {
        let size = |key: &str, value: &[u8]| (key.len() + value.len()) as u64;
        self.with_database(|database| {
            let (mut added, mut removed) = (0, 0);
            let transaction = database.begin_write()?;
            let mut table = transaction.open_table(RECORDS)?;
            for (key, value) in puts {
                added += size(key, value);
                removed +=
                    table.insert(key.as_str(), value.as_slice())?.map_or(0, |old| size(key, old.value()));
            }
            for key in deletes {
                removed += table.remove(key.as_str())?.map_or(0, |old| size(key, old.value()));
            }
            drop(table);
            transaction.commit()?;
            Ok((added, removed))
        })
    }

    fn compact_if(&mut self, is_wasteful: fn(&Space, u64) -> bool) {
        if self.database.is_some()
            && self.handle.metadata().is_ok_and(|it| is_wasteful(&self.space, it.len()))
        {
            self.space.note_compaction();
            // A compaction is a series of commits, so one that fails leaves every record as it was.
            let _ = self.with_database(|database| Ok(database.compact()?));
        }
    }

    fn with_database<T>(
        &mut self,
        work: impl FnOnce(&mut Database) -> Result<T, Error>,
    ) -> Result<T, restitch_core::Error> {
        let attempt = std::panic::AssertUnwindSafe(|| {
            let mut database = match self.database.take() {
                Some(database) => database,
                None => {
                    Database::builder().set_cache_size(CACHE_BYTES).create_file(self.handle.try_clone()?)?
                }
            };
            let result = work(&mut database)?;
            self.database = Some(database);
            Ok(result)
        });
        // redb panics on some kinds of damage, such as a file cut short.
        let damaged = |_| Err(Error::Corrupted(String::from("its pages cannot be read")));
        std::panic::catch_unwind(attempt).unwrap_or_else(damaged).map_err(|error| typed(&self.path, &error))
    }
}

fn typed(path: &Path, error: &Error) -> restitch_core::Error {
    let code = match error {
        Error::DatabaseAlreadyOpen => ErrorCode::StoreLocked,
        Error::UpgradeRequired(_) => ErrorCode::StoreVersion,
        Error::Corrupted(_) => ErrorCode::StoreCorrupt,
        Error::Io(cause) if matches!(cause.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof) => {
            ErrorCode::StoreCorrupt
        }
        _ => ErrorCode::StoreFailed,
    };
    restitch_core::Error::new(code, &format!("{}: {error}", path.display()))
}
