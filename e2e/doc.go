// Package e2e tests the built binary against Apache Kafka. Consumers are
// processes that keep their own ledger of effects, and findings are held against it.
package e2e
