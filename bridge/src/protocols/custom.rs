//! A custom protocol's topics and calls, from JSON.

use restitch_core::custom::Call;
use restitch_core::json::RawJson;
use restitch_core::protocol::Custom;
use restitch_core::{Error, Named};

use super::Bridged;
use crate::field::Field;
use crate::mistake::Read;

impl Bridged for Custom {
    const SERVERS: Option<&str> = Some("url");
    const FILTER: &str = "topics";

    fn read_filter(topics: Field) -> Read<Self::Filter> {
        topics.read()
    }

    fn read_call(name: &str, args: &mut Field) -> Read<Call> {
        if name != "call" {
            return Err(Error::no_such_call(name).into());
        }
        let (name, options) = (args.take_text("name")?, args.take_options()?.read()?);
        let Named::<Option<RawJson>>(values) = args.take("values")?.read()?;
        let values = values.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        Ok(Call { name, values, options })
    }
}
