// Package stock tests commitaudit on consumers that have only their stock OpenTelemetry instrumentation.
//
// Each program in programs/ prints a ledger of what it did, and the findings are judged against it.
// Without a build tag, the tests replay the traffic in testdata/. This runs the programs against
// Kafka and `commitaudit serve`, and needs a JDK, Maven, Python and Node:
//
//	go test -tags compat ./test/compat/stock
//
// Add -update to capture testdata/ again.
package stock
