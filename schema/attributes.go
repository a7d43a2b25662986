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
)

// UnknownService is OpenTelemetry's name for a service that gives none.
const UnknownService = "unknown_service"

// DefaultCluster is the cluster of evidence that names none.
const DefaultCluster = "default"
