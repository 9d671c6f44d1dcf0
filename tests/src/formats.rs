//! Passing a value through the formats and containers that applications use.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// An application's own configuration, with the value under a key and again among its own keys.
#[derive(Serialize, Deserialize)]
struct App<T> {
    port: u16,
    nested: T,
    #[serde(flatten)]
    flattened: T,
}

/// What `value` is after each kind of round trip, with the name of that trip.
pub fn round_trips<T: Clone + Serialize + DeserializeOwned>(value: &T) -> Vec<(&'static str, T)> {
    let app = App { port: 80, nested: value.clone(), flattened: value.clone() };
    let from_toml: App<T> = toml::from_str(&toml::to_string(&app).unwrap()).unwrap();
    let from_json: App<T> = serde_json::from_str(&serde_json::to_string(&app).unwrap()).unwrap();
    let mut sorted = serde_json::to_value(value).unwrap();
    sorted.sort_all_objects();
    vec![
        ("nested in TOML", from_toml.nested),
        ("flattened in TOML", from_toml.flattened),
        ("nested in JSON", from_json.nested),
        ("flattened in JSON", from_json.flattened),
        ("a JSON value with sorted keys", serde_json::from_value(sorted).unwrap()),
    ]
}

/// The message with which `json` is refused as a `T`.
pub fn json_error<T: DeserializeOwned>(json: serde_json::Value) -> String {
    serde_json::from_value::<T>(json).err().expect("it is refused").to_string()
}
