// Package exporters holds the consumer-side instrumentation: recorder is
// client-neutral, and each other package adapts one Kafka client to it.
package exporters
