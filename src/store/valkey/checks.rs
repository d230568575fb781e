//! What is checked of each node at start.

use std::sync::Arc;

use futures_util::future::try_join_all;
use redis::cmd;

use super::config::ValkeyConfig;
use super::error::{ValkeyError, parse};
use super::keys::KeyNames;
use super::node::Node;
use super::router::Router;

/// The first with script flags and `WAITAOF`. Every Valkey gives this as its `redis_version`.
const MIN_VERSION: (u32, u32) = (7, 2);
/// What the store runs, with `KEY` for one of its keys.
const COMMANDS: &str = "EVALSHA x 1 KEY,EVAL x 1 KEY,TIME,HGET KEY m,HMGET KEY m,HSET KEY m m,\
    HDEL KEY m,UNLINK KEY,PTTL KEY,PEXPIRE KEY 1,ZADD KEY 1 m,ZREM KEY m,ZSCAN KEY 0,\
    ZREMRANGEBYSCORE KEY 0 1,SCAN 0,DBSIZE";

pub async fn check_nodes(router: &Router, keys: &KeyNames, is_cluster: bool) -> Result<(), String> {
    let nodes: Vec<Arc<Node>> = router.nodes.lock().values().cloned().collect();
    let check = async |node: &Arc<Node>| {
        (check_node(router, node, keys, is_cluster).await)
            .map_err(|fault| format!("--valkey-url: {} {fault}", node.address))
    };
    try_join_all(nodes.iter().map(check)).await.map(drop)
}

async fn check_node(
    router: &Router,
    node: &Node,
    keys: &KeyNames,
    is_cluster: bool,
) -> Result<(), String> {
    let config = &router.connector.config;
    let warn = |warning: &str| tracing::warn!(node = %node.address, "this Valkey node {warning}");
    let info = match router.run_on(node, cmd("INFO")).await.and_then(parse::<String>) {
        Ok(info) => info,
        Err(ValkeyError::Refused { .. }) => String::new(),
        Err(_) => {
            warn("is out of reach, so its settings were not checked");
            return Ok(());
        }
    };
    check_info(&info, config.wait_aof)?.into_iter().for_each(warn);

    let is_set = async |name, value| {
        let reply = router.run_on(node, cmd("CONFIG").arg("GET").arg(name).take()).await;
        reply.and_then(parse::<Vec<String>>).is_ok_and(|setting| setting == [name, value])
    };
    if is_cluster && is_set("cluster-require-full-coverage", "yes").await {
        warn("has cluster-require-full-coverage yes, so one lost shard will stop all the others");
    }
    if config.wait_aof && is_set("appendfsync", "everysec").await {
        warn(
            "has appendfsync everysec, so --valkey-wait-aof will often time out; set it to always",
        );
    }

    let mut command = cmd("EVAL");
    command.arg(include_str!("lua/rights.lua")).arg(0).arg(commands(config, keys, is_cluster));
    match router.run_on(node, command).await.and_then(parse::<Vec<String>>) {
        Ok(denied) if !denied.is_empty() => Err(format!(
            "does not let this user run {} on keys that start with {}:",
            denied.join(", "),
            config.prefix
        )),
        _ => Ok(()),
    }
}

fn commands(config: &ValkeyConfig, keys: &KeyNames, is_cluster: bool) -> Vec<String> {
    let wait = if config.wait_aof { "WAITAOF 1 1 1" } else { "WAIT 1 1" };
    let all = COMMANDS.split(',').chain(config.waits().then_some(wait));
    let key = keys.table("user", "");
    all.chain(is_cluster.then_some("ASKING"))
        .map(|line| line.replace("KEY", key.as_str()))
        .collect()
}

/// The warnings that `INFO` gives cause for, or what is wrong.
fn check_info(info: &str, needs_aof: bool) -> Result<Vec<&'static str>, String> {
    let field = |name: &str| {
        let value = info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        value.map(str::trim)
    };
    let mut warnings = Vec::new();
    let version = field("redis_version").and_then(|text| {
        let mut numbers = text.split('.').map(str::parse);
        Some((text, (numbers.next()?.ok()?, numbers.next()?.ok()?)))
    });
    match version {
        Some((text, version)) if version < MIN_VERSION => {
            return Err(format!("is Redis {text}; it must be Valkey, or Redis 7.2 or later"));
        }
        Some(_) => {}
        None => warnings.push("hides its version, which must be 7.2 or later"),
    }
    match (field("maxmemory_policy"), field("maxmemory")) {
        (Some("noeviction"), _) => {}
        (None, _) => warnings.push("hides its maxmemory-policy, which must be noeviction"),
        (Some(_), Some("0")) => warnings
            .push("would evict entries if maxmemory were set; set maxmemory-policy to noeviction"),
        (Some(policy), _) => {
            return Err(format!(
                "has maxmemory-policy {policy:?}, which evicts live entries; set it to noeviction"
            ));
        }
    }
    if needs_aof && field("aof_enabled") == Some("0") {
        return Err("has appendonly no, and --valkey-wait-aof needs appendonly yes".into());
    }
    Ok(warnings)
}

/// A node that is too old refuses every script, and would be waited for in vain.
pub async fn refuse_old_seeds(router: &Router) -> Result<(), String> {
    for seed in &router.connector.seeds {
        let info = router.run_on(&router.node(seed), cmd("INFO")).await.and_then(parse::<String>);
        check_info(&info.unwrap_or_default(), false)
            .map_err(|fault| format!("--valkey-url: {seed} {fault}"))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_compared_as_numbers() {
        let judge = |version| {
            check_info(
                &format!("redis_version:{version}\r\nmaxmemory_policy:noeviction\r\n"),
                false,
            )
        };
        for old in ["6.2.14", "7.0.15"] {
            assert!(judge(old).unwrap_err().contains(old));
        }
        for recent in ["7.2.4", "7.10.0", "10.0.0"] {
            assert_eq!(judge(recent), Ok(vec![]));
        }
        assert_eq!(judge("hidden").unwrap().len(), 1);
    }
}
