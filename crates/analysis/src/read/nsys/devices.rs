//! The devices of an export. Work has its process's own ordinal, which `CUDA_VISIBLE_DEVICES` changes.

use super::RUNTIME;
use crate::event::{Agent, Number, Value};
use crate::feed::Feed;
use crate::read::sqlite::{Database, numbers, text};
use anyhow::Result;
use foldhash::HashMap;
use indexmap::IndexMap;

const TABLE: &str = "TARGET_INFO_GPU";
/// The columns that say how fast a device is, and the properties that they become.
const DEVICE_NUMBERS: [(&str, &str); 5] = [
    ("smCount", "multiprocessors"),
    ("clockRate", "clock_hz"),
    ("computeMajor", "compute_major"),
    ("computeMinor", "compute_minor"),
    ("memoryBandwidth", "memory_bytes_per_second"),
];

/// The number that nsys has for each ordinal, of one process or of any.
#[derive(Default)]
pub(super) struct Devices(HashMap<(Option<u32>, u64), u64>);

impl Devices {
    pub(super) fn read(database: &Database, host: &str, feed: &mut Feed) -> Result<Self> {
        let column = |name: &'static str| {
            anyhow::Ok(if database.has_column(TABLE, name)? { name } else { "NULL" })
        };
        // Older releases have `deviceId`.
        let id = if column("id")? == "id" { "id" } else { column("deviceId")? };
        let mut columns = vec![column("name")?, column("uuid")?, id, column("cuDevice")?];
        DEVICE_NUMBERS
            .iter()
            .try_for_each(|(name, _)| column(name).map(|its| columns.push(its)))?;
        let mut devices = Self::default();
        database.each(&columns.join(", "), TABLE, "", |row| {
            let ([number], mut properties) = (numbers(row, 2)?, IndexMap::new());
            for (place, key) in ["product_name", "uuid"].into_iter().enumerate() {
                let value = Some(text(row, place)?).filter(|value| !value.is_empty());
                properties.extend(value.map(|value| (key.into(), Value::Text(value.into()))));
            }
            for ((_, key), place) in DEVICE_NUMBERS.into_iter().zip(4..) {
                let value =
                    row.get::<_, Option<i64>>(place)?.map(|value| Number::Integer(value.into()));
                properties.extend(value.map(|value| (key.into(), Value::Number(value))));
            }
            feed.names.add_agent(Agent {
                host: host.into(),
                vendor: RUNTIME.into(),
                number,
                properties,
            });
            devices.0.extend(
                row.get::<_, Option<i64>>(3)?.map(|ordinal| ((None, ordinal as u64), number)),
            );
            Ok(())
        })?;
        if database.has_column("TARGET_INFO_CUDA_DEVICE", "pid")? {
            database.each(
                "pid, cudaId, gpuId",
                "TARGET_INFO_CUDA_DEVICE",
                "WHERE gpuId IS NOT NULL",
                |row| {
                    numbers(row, 0).map(|[pid, ordinal, number]| {
                        _ = devices.0.insert((Some(pid as u32), ordinal), number)
                    })
                },
            )?;
        }
        Ok(devices)
    }

    pub(super) fn number(&self, pid: u32, ordinal: u64) -> u64 {
        [Some(pid), None]
            .into_iter()
            .find_map(|pid| self.0.get(&(pid, ordinal)).copied())
            .unwrap_or(ordinal)
    }
}
