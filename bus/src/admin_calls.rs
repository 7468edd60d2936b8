//! Requests that the `rdkafka` crate does not wrap, or wraps without the broker's reasons. They block.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::ptr::null_mut;
use std::time::Duration;

use rdkafka::ClientContext;
use rdkafka::bindings as sys;
use rdkafka::client::Client;
use rdkafka::error::RDKafkaErrorCode as Code;

use crate::TopicSpec;
use crate::error::Refusal;

/// One life of a topic: deleting it and making it again changes `id`, on brokers that have topic ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TopicLife {
    pub(crate) id: (i64, i64),
    pub(crate) partitions: usize,
}

/// A librdkafka object, and the function that frees it.
struct Owned<T>(*mut T, unsafe extern "C" fn(*mut T));

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: each `Owned` is made from a new object and its own destructor, and is never copied.
            unsafe { self.1(self.0) }
        }
    }
}

/// Has `send` make one request, and waits for its result.
fn request<C: ClientContext>(
    client: &Client<C>,
    timeout: Duration,
    send: impl FnOnce(*mut sys::rd_kafka_t, *mut sys::rd_kafka_AdminOptions_t, *mut sys::rd_kafka_queue_t),
) -> Result<Owned<sys::rd_kafka_event_t>, Code> {
    let (native, millis) = (client.native_ptr(), timeout.as_millis() as i32);
    let mut why = [0; 128];
    // SAFETY: `client` outlives the call. librdkafka copies the options and keeps its own reference to the queue.
    unsafe {
        let any = sys::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_ANY;
        let options = Owned(sys::rd_kafka_AdminOptions_new(native, any), sys::rd_kafka_AdminOptions_destroy);
        sys::rd_kafka_AdminOptions_set_request_timeout(options.0, millis, why.as_mut_ptr(), why.len());
        sys::rd_kafka_AdminOptions_set_operation_timeout(options.0, millis, why.as_mut_ptr(), why.len());
        let queue = Owned(sys::rd_kafka_queue_new(native), sys::rd_kafka_queue_destroy);
        send(native, options.0, queue.0);
        let event = Owned(sys::rd_kafka_queue_poll(queue.0, millis + 1000), sys::rd_kafka_event_destroy);
        if event.0.is_null() {
            return Err(Code::OperationTimedOut);
        }
        match sys::rd_kafka_event_error(event.0).into() {
            Code::NoError => Ok(event),
            code => Err(code),
        }
    }
}

/// # Safety
/// `error` is null or alive.
unsafe fn outcome(error: *const sys::rd_kafka_error_t) -> Result<(), Code> {
    // SAFETY: the caller's promise.
    match if error.is_null() { Code::NoError } else { unsafe { sys::rd_kafka_error_code(error) }.into() } {
        Code::NoError => Ok(()),
        code => Err(code),
    }
}

/// What Kafka says of each of `topics`, which must all differ.
pub(crate) fn describe_topics<C: ClientContext>(
    client: &Client<C>,
    topics: &[String],
    timeout: Duration,
) -> Result<BTreeMap<String, Result<TopicLife, Code>>, Code> {
    let names: Vec<CString> = topics.iter().filter_map(|name| CString::new(name.as_str()).ok()).collect();
    let mut pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    // SAFETY: the collection copies the names. All that is read belongs to `event`, which lives to the block's end,
    // and arrays are read within the lengths that come with them.
    unsafe {
        let collection = sys::rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), pointers.len());
        let collection = Owned(collection, sys::rd_kafka_TopicCollection_destroy);
        let event = request(client, timeout, |native, options, queue| {
            sys::rd_kafka_DescribeTopics(native, collection.0, options, queue);
        })?;
        let (result, mut count) = (non_null(sys::rd_kafka_event_DescribeTopics_result(event.0).cast_mut())?, 0);
        let descriptions = sys::rd_kafka_DescribeTopics_result_topics(result, &mut count);
        let described = (0..count).map(|index| {
            let topic = *descriptions.add(index);
            let name = CStr::from_ptr(sys::rd_kafka_TopicDescription_name(topic)).to_string_lossy().into_owned();
            let life = outcome(sys::rd_kafka_TopicDescription_error(topic)).map(|()| {
                let (id, mut partitions) = (sys::rd_kafka_TopicDescription_topic_id(topic), 0);
                sys::rd_kafka_TopicDescription_partitions(topic, &mut partitions);
                let id = (sys::rd_kafka_Uuid_most_significant_bits(id), sys::rd_kafka_Uuid_least_significant_bits(id));
                TopicLife { id, partitions }
            });
            (name, life)
        });
        Ok(described.collect())
    }
}

/// The topics of a request that Kafka refused, by name.
pub(crate) type Refusals = BTreeMap<String, Refusal>;

/// Creates `specs`, which must all differ, with `replicas` copies; or with `is_trial` only asks whether it could.
pub(crate) fn create_topics<C: ClientContext>(
    client: &Client<C>,
    specs: &[TopicSpec],
    replicas: u32,
    is_trial: bool,
    timeout: Duration,
) -> Result<Refusals, Code> {
    // SAFETY: librdkafka copies each string and each topic, and writes no message into an empty buffer. The results
    // belong to `event`, which lives to the block's end.
    unsafe {
        let mut topics = Vec::new();
        for spec in specs {
            let (name, partitions) = (c_string(&spec.name)?, spec.partitions.cast_signed());
            let topic = sys::rd_kafka_NewTopic_new(name.as_ptr(), partitions, replicas.cast_signed(), null_mut(), 0);
            topics.push(Owned(non_null(topic)?, sys::rd_kafka_NewTopic_destroy));
            for (name, value) in &spec.config {
                sys::rd_kafka_NewTopic_set_config(topic, c_string(name)?.as_ptr(), c_string(value)?.as_ptr());
            }
        }
        let mut pointers: Vec<_> = topics.iter().map(|topic| topic.0).collect();
        let event = request(client, timeout, |native, options, queue| {
            sys::rd_kafka_AdminOptions_set_validate_only(options, is_trial.into(), null_mut(), 0);
            sys::rd_kafka_CreateTopics(native, pointers.as_mut_ptr(), pointers.len(), options, queue);
        })?;
        let (result, mut count) = (non_null(sys::rd_kafka_event_CreateTopics_result(event.0).cast_mut())?, 0);
        let results = sys::rd_kafka_CreateTopics_result_topics(result, &mut count);
        Ok(refusals(results, count))
    }
}

/// Gives each of `specs`, which must all differ, its number of partitions.
pub(crate) fn grow_topics<C: ClientContext>(
    client: &Client<C>,
    specs: &[TopicSpec],
    timeout: Duration,
) -> Result<Refusals, Code> {
    // SAFETY: as in `create_topics`.
    unsafe {
        let mut topics = Vec::new();
        for spec in specs {
            let name = c_string(&spec.name)?;
            let topic = sys::rd_kafka_NewPartitions_new(name.as_ptr(), spec.partitions as usize, null_mut(), 0);
            topics.push(Owned(non_null(topic)?, sys::rd_kafka_NewPartitions_destroy));
        }
        let mut pointers: Vec<_> = topics.iter().map(|topic| topic.0).collect();
        let event = request(client, timeout, |native, options, queue| {
            sys::rd_kafka_CreatePartitions(native, pointers.as_mut_ptr(), pointers.len(), options, queue);
        })?;
        let (result, mut count) = (non_null(sys::rd_kafka_event_CreatePartitions_result(event.0).cast_mut())?, 0);
        let results = sys::rd_kafka_CreatePartitions_result_topics(result, &mut count);
        Ok(refusals(results, count))
    }
}

/// # Safety
/// `results` is an array of `count` living results.
unsafe fn refusals(results: *mut *const sys::rd_kafka_topic_result_t, count: usize) -> Refusals {
    // SAFETY: the caller's promise. A result's strings live as long as it does.
    let refusal = |index| unsafe {
        let text = |text: *const c_char| (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned());
        let result = *results.add(index);
        let code = Some(Code::from(sys::rd_kafka_topic_result_error(result))).filter(|code| *code != Code::NoError)?;
        let reason = text(sys::rd_kafka_topic_result_error_string(result)).unwrap_or_else(|| code.to_string());
        Some((text(sys::rd_kafka_topic_result_name(result))?, Refusal { code, reason }))
    };
    (0..count).filter_map(refusal).collect()
}

fn c_string(text: &str) -> Result<CString, Code> {
    CString::new(text).map_err(|_| Code::InvalidArgument)
}

fn non_null<T>(pointer: *mut T) -> Result<*mut T, Code> {
    if pointer.is_null() { Err(Code::InvalidArgument) } else { Ok(pointer) }
}
