// Package sharded tests the built program on several ClickHouse servers, and as several processes.
// Its test of replication needs Java and Debian's package zookeeper.
package sharded
