//! Sweeps that people write for serde, or write oddly in a file: what they mean, and how they are refused.

use clotilla::{AnySweep, InputErrorKind, Model, Sweep};
use clotilla_tests::formats::json_error;
use clotilla_tests::sweeps::decay;
use serde::Deserialize;
use serde::de::IntoDeserializer;
use serde::de::value::{Error, MapDeserializer, SeqDeserializer};
use serde_json::{Value, json};

use crate::{assert_near, on_host};

/// A good sweep, with the sections of `changes` in place of its own.
fn with(changes: Value) -> Value {
    let mut sweep = json!({
        "parameters": { "rate": 1 },
        "states": { "y": 1 },
        "equations": { "y": "-rate * y" },
        "solve": { "time": [0, 1] },
    });
    sweep.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    sweep
}

fn read(changes: Value) -> Sweep<f64> {
    serde_json::from_value(with(changes)).unwrap()
}

#[test]
fn a_mistake_is_refused_with_its_key_and_suggestion() {
    let solve = |key: &str, value: Value| json!({ "solve": { "time": [0, 1], key: value } });
    let grid = |order: Value| json!({ "sweep": { "rate": [1], "y": [1] }, "key_order": order });
    for (changes, start, end) in [
        (solve("rtoll", json!(1)), "solve.rtoll: unknown key", "did you mean `rtol`?"),
        (solve("method", json!("rk45")), "solve.method: unknown method", "did you mean `dopri5`?"),
        (solve("rtol", json!(0)), "solve.rtol: ", "must be above zero, but is 0"),
        (solve("rtol", json!("1e-3")), "solve.rtol: ", "expected a number, found text in quotes"),
        (solve("max_steps", json!("5")), "solve.max_steps: ", "expected a number, found text in quotes"),
        (solve("atol", json!({ "y": [] })), "solve.atol.y: ", "expected a number, found a list"),
        (solve("default_atol", json!(1)), "solve.default_atol: ", "a table of `atol` by state"),
        (solve("TIME", json!([0, 2])), "solve.TIME: ", "`time` is given twice"),
        (json!({ "equations": { "time": [0, 1] } }), "equations.time: ", "`time` is not a state"),
        (json!({ "solve": null }), "", "`solve` is missing"),
        (json!({ "equations": { "y": "-rat * y" } }), "equations.y, at offset 1: ", "did you mean `rate`?"),
        (json!({ "members": { "rat": [1] } }), "members.rat: ", "did you mean `rate`?"),
        (json!({ "members": { "rate": [1, null] } }), "members.rate[1]: ", "expected a number, found null"),
        (json!({ "members": { "rate": [1, 2], "y": [1] } }), "members.y: ", "but `rate` has 2"),
        (json!({ "members": { "file": "members.csv" } }), "members.file: ", "found text in quotes"),
        (grid(json!({ "swep": ["y", "rate"] })), "key_order.swep: ", "did you mean `sweep`?"),
        (grid(json!({ "sweep": ["y", "r"] })), "key_order.sweep[1]: ", "its `rate` is not in this list"),
    ] {
        let error = json_error::<AnySweep>(with(changes));
        assert!(error.starts_with(start) && error.ends_with(end), "{error}");
    }
    assert!(json_error::<Sweep<f64>>(with(solve("precision", json!("f32")))).contains("AnySweep"));
    assert!(json_error::<AnySweep>(json!("sweep.toml")).contains("expected a table"));
    assert!(json_error::<Model>(with(json!({}))).starts_with("solve: unknown key"));
    let twice = r#"{ "states": { "y": 1 }, "equations": { "y": "y", "y": "-y" } }"#;
    let error = serde_json::from_str::<Model>(twice).unwrap_err().to_string();
    assert!(error.starts_with("equations.y: `y` is given twice"), "{error}");
}

#[test]
fn a_misspelt_section_is_refused_under_flatten_too() {
    #[derive(Deserialize)]
    struct Request {
        user: String,
        #[serde(flatten)]
        sweep: Sweep<f64>,
    }
    let request: Request =
        serde_json::from_value(with(json!({ "user": "ada", "SWEEP": { "y": [1, 2] } }))).unwrap();
    assert_eq!((&*request.user, request.sweep.schema().unwrap().member_count()), ("ada", 2));
    assert!(
        json_error::<Request>(with(json!({ "user": "ada", "swep": {} }))).ends_with("did you mean `sweep`?")
    );
}

#[test]
fn axes_come_in_the_order_of_arrival_unless_key_order_gives_one() {
    let varied = |order: Value| {
        let sweep = read(json!({ "sweep": { "y": [1], "rate": [1] }, "key_order": order }));
        sweep.schema().unwrap().varied().join(" ")
    };
    assert_eq!(varied(Value::Null), "y rate");
    assert_eq!(varied(json!({ "sweep": ["rate", "y"] })), "rate y");
    assert_eq!(varied(json!({ "sweep": ["rate"] })), "rate y");
    assert_eq!(varied(json!({ "sweep": ["removed", "rate", "y"], "members": ["y", "rate"] })), "rate y");
}

#[test]
fn members_are_listed_in_a_file() {
    let model = decay(1).split("[sweep]").next().unwrap().to_owned();
    let sweep = Sweep::<f64>::from_toml(&format!("{model}[members]\ny = [2, 3]\nk = [1, 0.5]")).unwrap();
    on_host(|on| {
        let ensemble = on.solve(&sweep);
        assert_eq!(ensemble.len(), 2);
        for (member, right) in ensemble.iter().zip([2.0 * f64::exp(-1.0), 3.0 * f64::exp(-0.5)]) {
            assert_near(member.state("y").unwrap(), right, 1e-5);
        }
    });
    let error = AnySweep::from_toml(&format!("{model}[members]\ny = [2, 3]\nk = [1]")).unwrap_err();
    assert_eq!((error.kind(), error.location().unwrap().line()), (InputErrorKind::Shape, 11));
}

#[test]
fn odd_spellings_in_a_file_mean_what_they_meant() {
    let odd = "[PARAMETERS]\na = 0x10\nb = -0\nc = 1e999\nd = 1_000\ne = 100000000000000000000000000000000000000000\n\
               [States]\ny = -inf\n[equations]\ny = 0b11\n\
               [solve]\nTime = [+0, 0o10]\nMax-Steps = 1e3\nmethod = ' VERN7 '";
    let definition = Sweep::<f64>::from_toml(odd).unwrap().schema().unwrap().definition();
    for (key, value) in [
        ("parameters.a", "16.0"),
        ("parameters.b", "-0.0"),
        ("parameters.c", "inf"),
        ("parameters.d", "1000.0"),
        ("parameters.e", "1e41"),
        ("states.y", "-inf"),
        ("equations.y", "3.0"),
        ("solve.time", "[0.0, 8.0]"),
        ("solve.max_steps", "1000"),
        ("solve.method", "vern7"),
    ] {
        assert!(definition.contains(&(key.into(), value.into())), "{key} in {definition:?}");
    }
}

/// Input without end, from a format that has no limits of its own.
#[derive(Clone, Copy)]
enum Endless {
    Nesting,
    Numbers,
    Text,
}

impl<'de> serde::Deserializer<'de> for Endless {
    type Error = Error;

    fn deserialize_any<V: serde::de::Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Nesting => visitor.visit_seq(SeqDeserializer::new(std::iter::once(self))),
            Self::Numbers => visitor.visit_seq(SeqDeserializer::new(std::iter::repeat(1.0))),
            Self::Text => visitor.visit_seq(SeqDeserializer::new(std::iter::repeat(&*"y".repeat(1 << 20)))),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl IntoDeserializer<'_> for Endless {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

#[test]
fn deep_or_huge_input_is_refused() {
    for (input, limit) in [(Endless::Nesting, 100), (Endless::Numbers, 1 << 24), (Endless::Text, 64 << 20)] {
        let error = AnySweep::deserialize(MapDeserializer::new([("states", input)].into_iter())).unwrap_err();
        assert!(error.to_string().ends_with(&format!("the limit is {limit}")), "{error}");
    }
    let path = ["a"; 70].join(".");
    let deep = format!("[{path}]\n{path} = 1");
    assert_eq!(AnySweep::from_toml(&deep).unwrap_err().kind(), InputErrorKind::Limit);
}
