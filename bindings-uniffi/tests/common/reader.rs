//! The face's side of one subscription.

use std::collections::HashMap;
use std::sync::{Mutex, Weak};

use restitch_uniffi::{Bytes, NativeBody, NativeConsumer, NativeError};

use super::{Answer, Face};

#[derive(Default)]
struct Row {
    allowed: u32,
    started: u32,
}

#[derive(Default)]
pub struct Reader {
    face: Weak<Face>,
    /// Whether each token is an event's.
    held: Mutex<HashMap<i64, bool>>,
    row: Mutex<Row>,
    pub allowances: Mutex<Vec<u32>>,
}

impl Reader {
    pub fn new(face: Weak<Face>) -> Self {
        Self { face, ..Self::default() }
    }

    pub fn is_event(&self, token: i64) -> bool {
        self.held.lock().unwrap()[&token]
    }

    pub fn may_go_on(&self) -> bool {
        let row = self.row.lock().unwrap();
        row.started < row.allowed
    }

    pub fn go_on(&self) -> bool {
        let mut row = self.row.lock().unwrap();
        let may = row.started < row.allowed;
        row.started += u32::from(may);
        may
    }
}

impl NativeConsumer for Reader {
    fn hold(&self, _: bool, Bytes(batch): Bytes, _: Vec<NativeBody>) -> Answer {
        let mut rest = &batch[..];
        while let Some((header, parts)) = rest.split_first_chunk::<40>() {
            let token = i64::from_le_bytes(header[..8].try_into().unwrap());
            self.held.lock().unwrap().insert(token, header[12] == 0);
            let lengths =
                header[16..].as_chunks().0.iter().map(|length| u32::from_le_bytes(*length) as usize);
            rest = &parts[lengths.sum()..];
        }
        self.face.upgrade().map_or(Ok(()), |face| face.enter("hold"))
    }

    fn allow(&self, count: u32) -> Answer {
        self.allowances.lock().unwrap().push(count);
        *self.row.lock().unwrap() = Row { allowed: count, started: 0 };
        Ok(())
    }

    fn recall(&self) -> Result<u32, NativeError> {
        Ok(std::mem::take(&mut *self.row.lock().unwrap()).started)
    }

    fn take_acks(&self) -> Result<Vec<i64>, NativeError> {
        Ok(Vec::new())
    }
}
