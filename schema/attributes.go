package schema

// Span attributes from the OpenTelemetry messaging conventions.
const (
	AttrSystem    = "messaging.system"
	AttrOperation = "messaging.operation.type"
	AttrGroup     = "messaging.consumer.group.name"
	AttrTopic     = "messaging.destination.name"
	AttrPartition = "messaging.destination.partition.id"
	AttrCluster   = "messaging.kafka.cluster.id"
	// AttrOffset names one record. On a commit it is the last record covered.
	AttrOffset = "messaging.kafka.offset"
	// AttrKey is the record's key as text. Only its KeyHash is kept.
	AttrKey = "messaging.kafka.message.key"
)

// Span attributes for what the conventions have no word for.
const (
	// AttrOffsets names many records, as an int array of half-open pairs.
	AttrOffsets = "commitaudit.offsets"
	// AttrCommitOffset is the offset as Kafka stores it: the next one to read.
	AttrCommitOffset = "commitaudit.commit.offset"
	AttrOutcome      = "commitaudit.outcome"
	// AttrSeq counts 1, 2, 3 over one instance's spans, so that a dropped span shows.
	AttrSeq = "commitaudit.seq"
	// AttrEvent stands in for AttrOperation on spans that are no poll, attempt or commit.
	AttrEvent = "commitaudit.event"
	// AttrPosition is one past the highest offset polled, on a release.
	AttrPosition = "commitaudit.position"
)

// Attributes of a process span that tie its record to others.
const (
	// AttrKeyHash stands in for AttrKey.
	AttrKeyHash = "commitaudit.key.hash"
	// AttrOperationID names the effect that the handler applies. Only its OperationHash is kept.
	AttrOperationID = "commitaudit.operation.id"
	// AttrAttempts holds many attempts with their own times, keys and operations, as AppendAttempt packs them.
	AttrAttempts = "commitaudit.attempts"
	// AttrForwarding is true on a span that is the write of a dead letter or a retry copy, and no run of the handler.
	AttrForwarding = "commitaudit.forwarding"
	// AttrInDoubt is true on an attempt whose transaction may or may not have committed.
	AttrInDoubt = "commitaudit.in_doubt"

	// The origin is where a retry-topic or dead-letter record first came from. Cluster and group default to the span's own.
	AttrOriginCluster   = "commitaudit.origin.cluster"
	AttrOriginGroup     = "commitaudit.origin.group"
	AttrOriginTopic     = "commitaudit.origin.topic"
	AttrOriginPartition = "commitaudit.origin.partition"
	AttrOriginOffset    = "commitaudit.origin.offset"

	// The copy is where the broker stored a record that was dead-lettered or deferred. Its cluster defaults to the span's own.
	AttrCopyCluster   = "commitaudit.copy.cluster"
	AttrCopyTopic     = "commitaudit.copy.topic"
	AttrCopyPartition = "commitaudit.copy.partition"
	AttrCopyOffset    = "commitaudit.copy.offset"
)

// Record headers that the exporters put on a dead letter or a retry copy. Every value is UTF-8 text, and numbers are decimal.
// The origin's five have the names of its attributes.
const (
	// HeaderStage says where the last attempt failed, in the application's own word, such as "deserialize".
	HeaderStage = "commitaudit.failure.stage"
	// HeaderAttempts counts the attempts so far, over every topic.
	HeaderAttempts = "commitaudit.attempt.count"
)

// Resource attributes.
const (
	AttrService  = "service.name"
	AttrInstance = "service.instance.id"
	AttrHost     = "host.name"
	AttrPID      = "process.pid"
	// AttrRun is fresh for each recorder, since AttrInstance may survive a restart.
	AttrRun         = "commitaudit.run.id"
	AttrIsolation   = "commitaudit.isolation.level"
	AttrResetPolicy = "commitaudit.reset.policy"
)

// Values of AttrSystem and AttrOperation.
const (
	SystemKafka      = "kafka"
	OperationReceive = "receive"
	OperationProcess = "process"
	OperationSettle  = "settle"
)

// Values of AttrEvent.
const (
	// EventRelease says that the instance no longer owns the partition.
	EventRelease = "release"
	// EventDropped lists, in AttrOffsets, records whose evidence the exporter discarded.
	EventDropped = "dropped"
	// EventClose is the last span of an instance that shut down cleanly.
	EventClose = "close"
	// EventKilled is the last span of an instance that died, and whose journal held all the rest.
	EventKilled = "killed"
	// EventRunning lists, in AttrOffsets, records whose handlers had started and not ended when the
	// instance died. Without offsets, it says that any of its unfinished records may be such a one.
	EventRunning = "running"
)

// UnknownService is OpenTelemetry's name for a service that gives none.
const UnknownService = "unknown_service"

// DefaultCluster is the cluster of evidence that names none.
const DefaultCluster = "default"
