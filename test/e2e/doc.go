// Package e2e tests the built binary against Apache Kafka. Consumers are
// processes that keep their own ledger of effects, and findings are held against it.
// Incidents are scripts of polls, attempts and commits, each with the verdict that it deserves.
package e2e
