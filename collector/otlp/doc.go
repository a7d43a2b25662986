// Package otlp turns OpenTelemetry spans into evidence, from files, HTTP and gRPC.
//
// A decoder (proto.go, json.go) walks one request and fills one reused span.
// The rules in span.go say what that span states, the table in dialects.go what
// its emitter means by it, and the builder groups the statements into a
// schema.Batch. FileWriter goes the other way.
// The Receiver holds requests to limits.go and newcomers.go.
// docs/reference/spans.md states the contract.
package otlp
