//! Plays Kafka's owner: runs a printed script, and does through the admin API what its calls of Kafka's tools ask for.

use std::ffi::CString;
use std::ptr::null_mut;

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::{ClientConfig, bindings as c};

use super::site::run;

/// Stands in for both tools, and prints its arguments.
const TOOLS: &str = "tool() { echo \"$*\"; }\nalias kafka-topics.sh=tool kafka-acls.sh=tool\n";

pub(super) async fn apply(brokers: &str, script: &str) {
    let admin: AdminClient<_> = ClientConfig::new().set("bootstrap.servers", brokers).create().unwrap();
    for call in run(&mut std::process::Command::new("sh"), &format!("{TOOLS}{script}")).unwrap().lines() {
        let words: Vec<&str> = call.split(' ').collect();
        let all = |flag: &str| words.windows(2).filter(|pair| pair[0] == flag).map(|pair| pair[1]).collect::<Vec<_>>();
        if words[0] == "--create" {
            let number = |flag| all(flag)[0].parse().unwrap();
            let copies = TopicReplication::Fixed(number("--replication-factor"));
            let mut topic = NewTopic::new(all("--topic")[0], number("--partitions"), copies);
            topic.config = all("--config").into_iter().map(|pair| pair.split_once('=').unwrap()).collect();
            let outcome = admin.create_topics([&topic], &AdminOptions::new()).await.unwrap().remove(0);
            assert!(
                matches!(outcome, Ok(_) | Err((_, rdkafka::error::RDKafkaErrorCode::TopicAlreadyExists))),
                "{call}"
            );
            continue;
        }
        for (flag, operation) in
            ["--topic", "--group"].into_iter().flat_map(|f| all("--operation").into_iter().map(move |o| (f, o)))
        {
            for name in all(flag) {
                allow(&admin, [all("--allow-principal")[0], operation, all("--resource-pattern-type")[0], flag, name]);
            }
        }
    }
}

/// The `rdkafka` crate does not wrap the calls for ACLs.
fn allow(admin: &AdminClient<DefaultClientContext>, [principal, operation, pattern, flag, name]: [&str; 5]) {
    use c::rd_kafka_AclOperation_t::*;
    use c::rd_kafka_ResourcePatternType_t::*;
    use c::rd_kafka_ResourceType_t::*;
    let operation = match operation {
        "Read" => RD_KAFKA_ACL_OPERATION_READ,
        "Write" => RD_KAFKA_ACL_OPERATION_WRITE,
        "Create" => RD_KAFKA_ACL_OPERATION_CREATE,
        "Alter" => RD_KAFKA_ACL_OPERATION_ALTER,
        "Describe" => RD_KAFKA_ACL_OPERATION_DESCRIBE,
        "DescribeConfigs" => RD_KAFKA_ACL_OPERATION_DESCRIBE_CONFIGS,
        other => panic!("the operation {other}"),
    };
    let kind = if flag == "--topic" { RD_KAFKA_RESOURCE_TOPIC } else { RD_KAFKA_RESOURCE_GROUP };
    let pattern =
        if pattern == "prefixed" { RD_KAFKA_RESOURCE_PATTERN_PREFIXED } else { RD_KAFKA_RESOURCE_PATTERN_LITERAL };
    let (principal, name) = (CString::new(principal).unwrap(), CString::new(name).unwrap());
    let allow = c::rd_kafka_AclPermissionType_t::RD_KAFKA_ACL_PERMISSION_TYPE_ALLOW;
    // SAFETY: the client and the strings outlive the calls, and each object is checked, then destroyed once.
    unsafe {
        let client = admin.inner().native_ptr();
        let (name, principal, host) = (name.as_ptr(), principal.as_ptr(), c"*".as_ptr());
        let mut acl = c::rd_kafka_AclBinding_new(kind, name, pattern, principal, host, operation, allow, null_mut(), 0);
        assert!(!acl.is_null());
        let queue = c::rd_kafka_queue_new(client);
        c::rd_kafka_CreateAcls(client, &mut acl, 1, std::ptr::null(), queue);
        let event = c::rd_kafka_queue_poll(queue, 90_000);
        assert!(!event.is_null() && c::rd_kafka_event_error(event) as i32 == 0);
        let results = c::rd_kafka_CreateAcls_result_acls(c::rd_kafka_event_CreateAcls_result(event), &mut 0);
        assert!(c::rd_kafka_acl_result_error(*results).is_null());
        c::rd_kafka_event_destroy(event);
        c::rd_kafka_queue_destroy(queue);
        c::rd_kafka_AclBinding_destroy(acl);
    }
}
