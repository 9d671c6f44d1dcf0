//! The keys of the configuration file.

use std::sync::Arc;
use std::time::Duration;

use super::{MemoryLimit, Policy, Rule, Settings, Strategy};
use clotilla_input::{Document, InputError, Value};

pub(super) fn read(document: Document) -> Result<Settings, InputError> {
    let mut settings = document.read(|root| {
        let root = root.table(&["devices", "policy", "rules", "limits", "cache"])?;
        let mut settings = Settings::default();
        if let Some(devices) = root.read("devices", |value| value.table(&["include", "exclude"]))? {
            settings.include = devices.read("include", words)?;
            settings.exclude = devices.read("exclude", words)?.unwrap_or_default();
        }
        settings.policy = root.read("policy", policy)?.unwrap_or_default();
        settings.policy.rules = root.read("rules", |rules| rules.list(rule))?.unwrap_or_default();
        root.read("limits", |value| limits(value, &mut settings))?;
        if let Some(cache) = root.read("cache", |value| value.table(&["disk", "directory"]))? {
            settings.disk_cache = cache.read("disk", Value::flag)?.unwrap_or(true);
            settings.cache_directory = cache.read("directory", Value::text)?.map(Into::into);
        }
        settings.check()?;
        Ok(settings)
    })?;
    settings.source = Some(Arc::new(document));
    settings.policy.source = settings.source.clone();
    settings.filter_from_source = true;
    Ok(settings)
}

fn words(value: &Value<'_>) -> Result<Vec<String>, InputError> {
    let word = |value: &Value<'_>| value.text().map(String::from);
    if value.is_text() { Ok(vec![word(value)?]) } else { value.list(word) }
}

fn policy(value: &Value<'_>) -> Result<Policy, InputError> {
    let table = value.table(&["kind", "weights"])?;
    let strategy = table.read("kind", |kind| kind.choice("policy", &Strategy::ALL, Strategy::word))?;
    let mut policy = Policy { strategy: strategy.unwrap_or_default(), ..Policy::default() };
    for (word, weight) in table.entries("weights")? {
        policy.weights.push((word.into(), weight.number()?));
    }
    policy.check()?;
    match table.get("weights") {
        Some(weights) if policy.strategy != Strategy::Weighted => {
            Err(weights.key().name().invalid("weights have no effect unless kind = \"weighted\""))
        }
        _ => Ok(policy),
    }
}

fn rule(value: &Value<'_>) -> Result<Rule, InputError> {
    let table = value.table(&["task", "min_size", "max_size", "devices"])?;
    let mut rule = Rule::new(words(table.require("devices")?)?);
    rule.task = table.read("task", Value::text)?.map(Into::into);
    rule.min_size = table.read("min_size", Value::count)?.unwrap_or(rule.min_size);
    rule.max_size = table.read("max_size", Value::count)?.unwrap_or(rule.max_size);
    Ok(rule)
}

fn limits(value: &Value<'_>, settings: &mut Settings) -> Result<(), InputError> {
    let table = value.table(&[
        "queued_tasks",
        "queued_bytes",
        "device_memory",
        "pooled_bytes",
        "device_timeout",
        "host_threads",
    ])?;
    settings.queued_tasks = table.read("queued_tasks", Value::count)?.unwrap_or(settings.queued_tasks);
    settings.queued_bytes = table.read("queued_bytes", bytes)?.unwrap_or(settings.queued_bytes);
    settings.device_memory = table.read("device_memory", memory)?.unwrap_or(settings.device_memory);
    settings.pooled_bytes = table.read("pooled_bytes", bytes)?.unwrap_or(settings.pooled_bytes);
    settings.device_timeout = table.read("device_timeout", duration)?.unwrap_or(settings.device_timeout);
    settings.host_threads = table.read("host_threads", Value::count)?.unwrap_or(settings.host_threads);
    Ok(())
}

fn bytes(value: &Value<'_>) -> Result<u64, InputError> {
    if !value.is_text() {
        return value.count();
    }
    let size = value.text()?.trim().parse::<bytesize::ByteSize>();
    size.map(|size| size.as_u64()).map_err(|_| value.key().invalid("expected a size such as \"2 GiB\""))
}

fn memory(value: &Value<'_>) -> Result<MemoryLimit, InputError> {
    let limit = match value.text().ok().and_then(|text| text.trim().strip_suffix('%')) {
        Some(percent) => percent.trim().parse().ok().map(MemoryLimit::Percent),
        // A bare 80 or 0.8 is far more likely a share than that many bytes.
        None if value.number().is_ok_and(|number| number > 0.0 && number <= 100.0) => None,
        None => bytes(value).ok().map(MemoryLimit::Bytes),
    };
    limit.ok_or_else(|| value.key().invalid("expected a share such as \"80%\" or a size such as \"8 GiB\""))
}

fn duration(value: &Value<'_>) -> Result<Duration, InputError> {
    let duration = match value.text() {
        Ok(text) => humantime::parse_duration(text).ok(),
        Err(_) => Duration::try_from_secs_f64(value.number()?).ok(),
    };
    duration.ok_or_else(|| value.key().invalid("expected seconds, or a time such as \"90s\""))
}
