// Package javalib tests the Java library in exporters/java. With the build tag
// compat, the programs in examples run against Kafka. Without it, only the
// traffic that they left in testdata is judged.
package javalib
